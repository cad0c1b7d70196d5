package ui

import (
	"fmt"
	"strings"

	"github.com/plyard/plyard/cmd/internal/overview"
)

// A chart's coordinates, which the browser stretches to fit.
const (
	chartColumns = 120
	chartHeight  = 100
)

// A chart is a gauge's history, as SVG paths that break where nothing is known.
type chart struct {
	ViewBox                              string
	Capacity, Granted, GrantedArea, Used string
}

func drawChart(g overview.Gauge) chart {
	columns, top := g.Columns(chartColumns), g.Top()
	for _, r := range columns {
		if r != nil {
			top = max(top, r.Top())
		}
	}
	trace := func(filled bool, figure func(*overview.Reading) *float64) string {
		var path strings.Builder
		drawing := false
		for x, r := range append(columns, nil) {
			var value *float64
			if r != nil {
				value = figure(r)
			}
			switch {
			case value == nil && drawing && filled:
				fmt.Fprintf(&path, "V%dZ", chartHeight)
			case value == nil:
			case drawing:
				fmt.Fprintf(&path, "V%.1fh1", chartHeight*(1-*value/top))
			case filled:
				fmt.Fprintf(&path, "M%d %dV%.1fh1", x, chartHeight, chartHeight*(1-*value/top))
			default:
				fmt.Fprintf(&path, "M%d %.1fh1", x, chartHeight*(1-*value/top))
			}
			drawing = value != nil
		}
		return path.String()
	}
	granted := func(r *overview.Reading) *float64 { return new(float64(r.Granted)) }
	return chart{
		ViewBox:     fmt.Sprintf("0 0 %d %d", chartColumns, chartHeight),
		Capacity:    trace(false, func(r *overview.Reading) *float64 { return new(float64(r.Capacity)) }),
		Granted:     trace(false, granted),
		GrantedArea: trace(true, granted),
		Used:        trace(false, func(r *overview.Reading) *float64 { return r.Used }),
	}
}

// A meter is a bar of what is granted, with what is used inside it.
type meter struct{ overview.Reading }

func (m meter) GrantedWidth() string { return percentOf(float64(m.Granted), m.Top()) }

func (m meter) UsedWidth() string {
	if m.Used == nil {
		return "0%"
	}
	return percentOf(*m.Used, m.Top())
}
