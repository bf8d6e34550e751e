// Package bench is `make bench`. Each Benchmark function is a group of cases that take turns, round after round,
// against the built binaries. A machine's speed drifts, so only ratios within a group mean anything.
package bench

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/reliable-message/rmq/rmq-e2e/servertest"
)

var (
	rounds  = flag.Int("rounds", 0, "rounds for each case (default 5 for the headline and 3 for the rest)")
	period  = flag.Duration("period", 3*time.Second, "how long callers call in one round")
	only    = flag.String("cases", "", "run only the cases whose names match this regular expression")
	profile = flag.String("profile", "", "a folder for a CPU profile of the service in each case's first round")
)

// results is .run/bench.json.
var results = struct {
	Cases   map[string]sample  `json:"cases"`
	Ratios  map[string]float64 `json:"ratios"`
	Figures map[string]float64 `json:"figures"`
}{map[string]sample{}, map[string]float64{}, map[string]float64{}}

func TestMain(m *testing.M) {
	code := m.Run()
	if len(results.Cases)+len(results.Figures) > 0 {
		encoded, err := json.MarshalIndent(results, "", "  ")
		if err = cmp.Or(err, os.WriteFile(filepath.Join(servertest.Root(), ".run", "bench.json"), encoded, 0o600)); err != nil {
			fmt.Println(err)
			code = 1
		}
	}
	os.Exit(code)
}

// sample is one round of one case, or the medians of all its rounds.
type sample struct {
	Messages int `json:"-"`
	// Rate counts messages from the first call until the last is delivered and acknowledged.
	Rate float64 `json:"per_second"`
	// P50 and P99 are from the first call for a message to its handler.
	P50 float64 `json:"p50_ms"`
	P99 float64 `json:"p99_ms"`
	CPU cpu     `json:"cpu_us_per_message"`
}

type contender struct {
	name  string
	round func(b *testing.B) sample
}

// standings holds each case's rounds.
type standings map[string][]sample

// interleave runs each case once per round, and prints their medians.
func interleave(b *testing.B, defaultRounds int, cases ...contender) standings {
	s, wanted := standings{}, regexp.MustCompile(*only)
	cases = slices.DeleteFunc(slices.Clone(cases), func(c contender) bool { return !wanted.MatchString(c.name) })
	for round := range cmp.Or(*rounds, defaultRounds) {
		for i := range cases {
			c := cases[(i+round)%len(cases)] // nobody always follows the same case
			s[c.name] = append(s[c.name], c.round(b))
		}
	}
	fmt.Printf("\n%-28s %9s %15s %9s %9s   CPU µs a message: callers, RMQ, database, broker\n", b.Name(), "msgs/s", "range", "p50 ms", "p99 ms")
	for _, c := range cases {
		of := func(field func(sample) float64) float64 { return median(collect(s[c.name], field)) }
		rates := collect(s[c.name], func(s sample) float64 { return s.Rate })
		m := sample{Rate: median(rates), P50: of(func(s sample) float64 { return s.P50 }), P99: of(func(s sample) float64 { return s.P99 })}
		m.CPU = cpu{
			Callers: of(func(s sample) float64 { return s.CPU.Callers }), RMQ: of(func(s sample) float64 { return s.CPU.RMQ }),
			Database: of(func(s sample) float64 { return s.CPU.Database }), Broker: of(func(s sample) float64 { return s.CPU.Broker }),
		}
		results.Cases[b.Name()+"/"+c.name] = m
		fmt.Printf("%-28s %9.0f %15s %9.1f %9.1f   %6.0f %6.0f %6.0f %6.0f\n", c.name, m.Rate,
			fmt.Sprintf("%.0f-%.0f", slices.Min(rates), slices.Max(rates)), m.P50, m.P99, m.CPU.Callers, m.CPU.RMQ, m.CPU.Database, m.CPU.Broker)
	}
	return s
}

// ratio records the median, over the rounds, of one case's rate against another's. A target of 0 is none.
func (s standings) ratio(key, name, against string, target float64) {
	if s[name] == nil || s[against] == nil {
		return
	}
	var ratios []float64
	for round, own := range s[name] {
		ratios = append(ratios, own.Rate/s[against][round].Rate)
	}
	results.Ratios[key] = median(ratios)
	line := fmt.Sprintf("  %-34s %6.2f", key, median(ratios))
	if target > 0 {
		line += fmt.Sprintf("   target %v", target)
		if median(ratios) < target {
			line += "   MISSED"
		}
	}
	fmt.Println(line)
}

// figure records a measurement that is not a ratio of rates. A limit of 0 is none.
func figure(key string, value, limit float64) {
	results.Figures[key] = value
	line := fmt.Sprintf("  %-58s %9.2f", key, value)
	if limit > 0 {
		line += fmt.Sprintf("   limit %v", limit)
		if value > limit {
			line += "   MISSED"
		}
	}
	fmt.Println(line)
}

func collect[T any](items []T, field func(T) float64) (values []float64) {
	for _, item := range items {
		values = append(values, field(item))
	}
	return values
}

func median(values []float64) float64 { return quantile(values, 0.5) }

func mean(values []float64) (mean float64) {
	for _, value := range values {
		mean += value / float64(len(values))
	}
	return mean
}

func quantile(values []float64, q float64) float64 {
	if len(values) == 0 {
		return 0
	}
	return slices.Sorted(slices.Values(values))[int(q*float64(len(values)-1)+0.5)]
}

func millis(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
