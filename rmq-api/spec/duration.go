package spec

import (
	"fmt"
	"math"
	"strings"
	"time"

	str2duration "github.com/xhit/go-str2duration/v2"
)

// DurationForm tells people how to write a duration.
const DurationForm = "a number and a unit (ms, s, m, h, d or w), such as 90s, 1h30m or 7d"

// Duration is a time.Duration that reads and writes as text, such as "90s". It also reads days of 24 hours and
// weeks, but writes them as hours, which any program's time.ParseDuration takes.
type Duration time.Duration

// Millis converts milliseconds. It saturates, so that a huge value is refused and does not wrap around.
func Millis(ms int64) time.Duration {
	const most = math.MaxInt64 / int64(time.Millisecond)
	return time.Duration(max(-most, min(ms, most))) * time.Millisecond
}

// CeilMillis converts to milliseconds, rounding away from zero so that no wait becomes shorter, or none.
func CeilMillis(d time.Duration) int64 {
	ms := d.Milliseconds()
	switch rest := d % time.Millisecond; {
	case rest > 0:
		ms++
	case rest < 0:
		ms--
	}
	return ms
}

// Std returns d as a time.Duration.
func (d Duration) Std() time.Duration { return time.Duration(d) }

// Milliseconds returns d in whole milliseconds, rounded up.
func (d Duration) Milliseconds() int64 { return CeilMillis(d.Std()) }

// String writes d without trailing zero units: "4m", not "4m0s".
func (d Duration) String() string {
	text := d.Std().String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := str2duration.ParseDuration(string(text))
	if err != nil {
		return fmt.Errorf("%.40q is not a duration: write %s", text, DurationForm)
	}
	*d = Duration(parsed)
	return nil
}
