package adaptive

import (
	"flag"
	"image/color"
	"testing"
	"time"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
)

var picture = flag.String("picture", "", "draw the learned rate beside the true one into this `file`")

// TestPicture draws the picture in the docs:
//
//	go test -C bench ./adaptive -run Picture -picture ../../docs/adaptive.svg
func TestPicture(t *testing.T) {
	if *picture == "" {
		t.Skip("needs -picture")
	}
	s := scenario{upstream: upstream{kind: bucket, span: 1}, seconds: 900, rate: 100, start: 2, latency: 0.1, clients: 1, workers: 64, changes: true}
	truth := &plotter.Line{LineStyle: plotter.DefaultLineStyle}
	learned := &plotter.Line{LineStyle: plotter.DefaultLineStyle}
	truth.Color, truth.Dashes = color.Gray{0x50}, []vg.Length{3, 2}
	learned.Color, learned.Width = color.RGBA{0x00, 0x72, 0xb2, 0xff}, 1.4
	r := play(t, s, func(start float64) gate {
		key := newLearned(start)
		go func() {
			for second := range s.seconds {
				now := float64(second)
				truth.XYs = append(truth.XYs, plotter.XY{X: now, Y: s.rateAt(now)})
				learned.XYs = append(learned.XYs, plotter.XY{X: now, Y: key.Rate().Permits()})
				time.Sleep(time.Second)
			}
		}()
		return paceGate(key)
	})
	t.Logf("used %.1f%%, refused %.2f%%", 100*r.used(), 100*r.refusedShare())

	plot.DefaultFont = font.Font{Typeface: "Liberation", Variant: "Sans"}
	p := plot.New()
	p.Add(truth, learned)
	p.Legend.Add("true limit", truth)
	p.Legend.Add("learned rate", learned)
	p.Legend.Top, p.Legend.Left, p.Legend.XOffs = true, true, 10
	p.X.Label.Text, p.X.Max, p.Y.Label.Text, p.Y.Min = "seconds", float64(s.seconds)*1.02, "calls per second", 0
	p.Y.Max *= 1.05
	if err := p.Save(560, 250, *picture); err != nil {
		t.Fatal(err)
	}
}
