package simulate

import (
	"cmp"
	"fmt"
	"image/color"
	"io"
	"time"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

const (
	panelHeight vg.Length = 112
	curveHeight vg.Length = 330
	curvePoints           = 1000
)

// The colours are from Okabe and Ito's set, made for colour-blind readers.
var (
	blue    = color.RGBA{0x00, 0x72, 0xb2, 0xff}
	palette = []color.Color{
		blue, color.RGBA{0xd5, 0x5e, 0x00, 0xff}, color.RGBA{0x00, 0x9e, 0x73, 0xff}, color.RGBA{0xcc, 0x79, 0xa7, 0xff},
		color.RGBA{0xe6, 0x9f, 0x00, 0xff}, color.RGBA{0x56, 0xb4, 0xe9, 0xff}, color.Black,
	}
	paleBlue   = color.RGBA{0xa9, 0xd1, 0xea, 0xff}
	paleOrange = color.RGBA{0xfa, 0xdc, 0xc2, 0xff}
	dashes     = []vg.Length{3, 2}
)

// DrawLoad writes an SVG of the load's duration, with a panel for each report, all
// to one scale.
func DrawLoad(w io.Writer, reports []Report, duration time.Duration) error {
	unit, unitName := timeUnit(duration)
	page := newPage(2*textRow + (panelHeight+3*textRow)*vg.Length(len(reports)))
	keys := page.take(textRow)
	var panels []*plot.Plot
	var highest float64
	for i, r := range reports {
		p := newPlot("calls per " + unitName)
		offered, granted, refused := loadSeries(r, duration, unit)
		p.Add(refused, granted, offered)
		panels, highest = append(panels, p), max(highest, p.Y.Max)
		if i == 0 {
			drawKey(keys, "offered", offered)
			drawKey(draw.Crop(keys, 85, 0, 0, 0), "granted", granted)
			drawKey(draw.Crop(keys, 170, 0, 0, 0), "refused", refused)
		}
	}
	for i, p := range panels {
		page.take(textRow / 2)
		page.print(reports[i].title, 12, color.Black)
		page.print(caption(reports[i]), 10, darkGrey)
		page.take(textRow / 2)
		height := panelHeight
		if i == len(panels)-1 {
			p.X.Label.Text, height = unitName+"s", height+textRow
		}
		p.Y.Min, p.Y.Max = 0, cmp.Or(highest*1.05, 1)
		p.Draw(page.take(height))
	}
	return page.writeTo(w)
}

func caption(r Report) string {
	text := fmt.Sprintf("%d of %d granted, at most %d in %s s", r.Granted, r.Offered, r.Busiest.Granted, r.Busiest.Period.AppendExact(nil))
	if r.Waits.Max > 0 {
		text += fmt.Sprintf("; median wait %v s, longest %v s", r.Waits.P50, r.Waits.Max)
	}
	return text
}

// loadSeries returns calls per unit of time. The refused stand on the granted.
func loadSeries(r Report, duration time.Duration, unit float64) (offered, granted, refused *plotter.Line) {
	offered = &plotter.Line{LineStyle: draw.LineStyle{Color: darkGrey, Width: 0.8, Dashes: dashes}}
	granted = &plotter.Line{FillColor: paleBlue, LineStyle: draw.LineStyle{Color: blue, Width: 1.3}}
	refused = &plotter.Line{FillColor: paleOrange}
	for _, step := range r.Timeline {
		if step.From >= Seconds(duration) {
			break
		}
		add := func(series *plotter.Line, calls int64) {
			rate := float64(calls) * unit / float64(step.To-step.From)
			series.XYs = append(series.XYs, plotter.XY{X: float64(step.From) / unit, Y: rate}, plotter.XY{X: float64(step.To) / unit, Y: rate})
		}
		add(offered, step.Offered)
		add(granted, step.Granted)
		add(refused, step.Granted+step.Refused)
	}
	return offered, granted, refused
}

// DrawCalls writes an SVG of when each subject grants a Caller's first calls.
func DrawCalls(w io.Writer, subjects []Subject, calls int64) error {
	page := newPage(textRow*vg.Length(len(subjects)) + curveHeight)
	var curves []*plotter.Line
	var end Seconds
	for i, s := range subjects {
		curve := &plotter.Line{XYs: plotter.XYs{{}}, LineStyle: draw.LineStyle{Color: palette[i%len(palette)], Width: 1.5}}
		if i >= len(palette) {
			curve.Dashes = dashes
		}
		if calls <= curvePoints {
			curve.StepStyle = plotter.PostStep
		}
		caller, every := s.NewCaller(), (calls-1)/curvePoints+1
		for call := int64(1); call <= calls; call++ {
			granted, _, err := caller.Call()
			if err != nil {
				return err
			}
			if call == 1 || call%every == 0 || call == calls {
				curve.XYs, end = append(curve.XYs, plotter.XY{X: float64(granted), Y: float64(call)}), max(end, granted)
			}
		}
		drawKey(page.take(textRow), s.title(), curve)
		curves = append(curves, curve)
	}
	unit, unitName := timeUnit(time.Duration(end))
	p := newPlot("calls granted")
	for _, curve := range curves {
		for i := range curve.XYs {
			curve.XYs[i].X /= unit
		}
		p.Add(curve)
	}
	p.X.Label.Text, p.X.Max, p.Y.Max = unitName+"s", cmp.Or(p.X.Max*1.02, 1), max(p.Y.Max*1.02, 4)
	page.take(textRow / 2)
	p.Draw(page.rest)
	return page.writeTo(w)
}

// title names the kind of limit too, which a Window's text does not.
func (s Subject) title() string {
	if parts := s.rule.Specs(); len(parts) == 1 {
		return fmt.Sprintf("%v: %v", parts[0].Kind, s)
	}
	return "All: " + s.name
}
