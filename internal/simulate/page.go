package simulate

import (
	"image/color"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"
)

const (
	pageWidth vg.Length = 660
	margin    vg.Length = 14
	textRow   vg.Length = 15
)

var (
	paleGrey = color.Gray{0xe4}
	darkGrey = color.Gray{0x55}
)

// page is an SVG that is filled from the top down.
type page struct {
	svg  *vgsvg.Canvas
	rest draw.Canvas
}

// newPage returns a white page, which stays legible on a dark background.
func newPage(height vg.Length) *page {
	svg := vgsvg.New(pageWidth, height+2*margin)
	whole := draw.New(svg)
	whole.SetColor(color.White)
	whole.Fill(whole.Path())
	return &page{svg, draw.Crop(whole, margin, -2*margin, margin, -margin)}
}

// take returns the next strip of the page.
func (p *page) take(height vg.Length) draw.Canvas {
	strip := p.rest
	p.rest.Max.Y -= height
	strip.Min.Y = p.rest.Max.Y
	return strip
}

func (p *page) print(line string, size vg.Length, ink color.Color) {
	strip := p.take(textRow)
	strip.FillText(draw.TextStyle{Font: sans(size), Color: ink, Handler: plot.DefaultTextHandler}, strip.Min, line)
}

func (p *page) writeTo(w io.Writer) error {
	var svg strings.Builder
	if _, err := p.svg.WriteTo(&svg); err != nil {
		return err
	}
	// The library names one font, which most viewers lack. Arial has its widths.
	const family = "font-family:Liberation Sans"
	_, err := io.WriteString(w, strings.ReplaceAll(svg.String(), family, family+",Arial,sans-serif"))
	return err
}

func sans(size vg.Length) font.Font {
	return font.Font{Typeface: "Liberation", Variant: "Sans", Size: size}
}

func drawKey(c draw.Canvas, name string, series plot.Thumbnailer) {
	legend := plot.NewLegend()
	legend.Top, legend.Left, legend.TextStyle.Font = true, true, sans(10)
	legend.Add(name, series)
	legend.Draw(c)
}

func newPlot(measure string) *plot.Plot {
	p := plot.New()
	p.BackgroundColor, p.Y.Label.Text = nil, measure
	for _, axis := range []*plot.Axis{&p.X, &p.Y} {
		axis.Padding, axis.Label.Padding, axis.Color = 0, 5, darkGrey
		axis.Label.TextStyle.Font, axis.Label.TextStyle.Color = sans(10), darkGrey
		axis.Tick.Label.Font, axis.Tick.Label.Color = sans(10), darkGrey
		axis.Tick.Length, axis.Tick.Color = 4, darkGrey
	}
	p.X.Tick.Marker, p.Y.Tick.Marker = roundTicks(14), roundTicks(6)
	p.Add(&plotter.Grid{Horizontal: draw.LineStyle{Color: paleGrey, Width: 0.5}})
	return p
}

// timeUnit returns the unit in which an axis of the given length reads best.
func timeUnit(length time.Duration) (nanos float64, name string) {
	const day = 24 * time.Hour
	switch {
	case length > 5*day:
		return float64(day), "day"
	case length > 5*time.Hour:
		return float64(time.Hour), "hour"
	case length > 5*time.Minute:
		return float64(time.Minute), "minute"
	}
	return float64(time.Second), "second"
}

// roundTicks marks an axis from zero, at most so many more times, at multiples of
// 1, 2 or 5 times a power of ten.
type roundTicks float64

func (most roundTicks) Ticks(_, end float64) (ticks []plot.Tick) {
	least := end / float64(most)
	power := math.Floor(math.Log10(least))
	steps := []float64{1, 2, 5, 10}
	i, _ := slices.BinarySearch(steps[:3], least/math.Pow(10, power))
	step := steps[i] * math.Pow(10, power)
	for n := 0.0; n*step <= end*(1+1e-9); n++ {
		ticks = append(ticks, plot.Tick{Value: min(n*step, end), Label: strconv.FormatFloat(n*step, 'g', 10, 64)})
	}
	return ticks
}
