// Package chart turns counts into the geometry of an SVG line chart.
package chart

import (
	"fmt"
	"strings"
)

// Height is that of the drawing. Its width is one unit for each gap between two values.
const Height = 100

// Ceiling returns the round, even number at the top of the axis: the least of 2, 4, 6 and 10, times
// a power of ten, that holds every value.
func Ceiling(series ...[]int64) int64 {
	var most int64
	for _, values := range series {
		for _, value := range values {
			most = max(most, value)
		}
	}
	for power := int64(1); power < 1e18; power *= 10 {
		for _, step := range []int64{2, 4, 6, 10} {
			if step*power >= most {
				return step * power
			}
		}
	}
	return most
}

// ViewBox returns the viewBox of a drawing of count values.
func ViewBox(count int) string { return fmt.Sprintf("0 0 %d %d", width(count), Height) }

// Grid returns the path of the lines at the top, the middle and the bottom.
func Grid(count int) string {
	return fmt.Sprintf("M0 0H%[1]dM0 %[2]dH%[1]dM0 %[3]dH%[1]d", width(count), Height/2, Height)
}

// Line returns the path through values, on an axis from 0 to ceiling.
func Line(values []int64, ceiling int64) string { return lineFrom(0, values, ceiling) }

// Last returns the last segment of Line.
func Last(values []int64, ceiling int64) string {
	return lineFrom(max(len(values)-2, 0), values, ceiling)
}

func lineFrom(first int, values []int64, ceiling int64) string {
	var path strings.Builder
	for i, value := range values[first:] {
		command := "L"
		if i == 0 {
			command = "M"
		}
		fmt.Fprintf(&path, "%s%d %.4g", command, first+i, Height-Height*float64(value)/float64(ceiling))
	}
	return path.String()
}

// Area returns the closed path between Line and the bottom.
func Area(values []int64, ceiling int64) string {
	if len(values) == 0 {
		return ""
	}
	return fmt.Sprintf("%sV%dH0Z", Line(values, ceiling), Height)
}

func width(count int) int { return max(count-1, 1) }
