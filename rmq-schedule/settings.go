package schedule

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-runtime/settings"
)

// Defaults for Tuning.
const (
	DefaultTick          = time.Second
	DefaultPurgeEvery    = 5 * time.Second
	DefaultMaxChecks     = spec.MaxItems
	DefaultMaxLaneChecks = 32
)

// Settings configures a Scheduler.
type Settings struct {
	Service   settings.Service  `embed:""`
	Token     settings.Secret   `help:"A token with the schedule permission, such as rmq-service's --scheduler-token." placeholder:"TOKEN"`
	TokenFile string            `help:"A file that holds the token. It may appear after the start, and may change." placeholder:"FILE"`
	Tuning    Tuning            `embed:""`
	Checks    settings.Outbound `embed:"" prefix:"check-" set:"calls=check-backs"`
}

// Tuning holds the settings that rarely need a change. A zero takes the default.
type Tuning struct {
	Tick          time.Duration `help:"How often to look for due check-backs, resends and dead messages (default 1s)." placeholder:"DURATION"`
	PurgeEvery    time.Duration `help:"How often to delete messages that are past their retention (default 5s)." placeholder:"DURATION"`
	MaxChecks     int           `help:"The most check-backs to make at once, besides one for each queue, topic or producer (default 1000)." placeholder:"N"`
	MaxLaneChecks int           `help:"The most of them for one queue, topic or producer (default 32)." placeholder:"N"`
}

func (t Tuning) withDefaults() Tuning {
	return Tuning{
		Tick:          cmp.Or(t.Tick, DefaultTick),
		PurgeEvery:    cmp.Or(t.PurgeEvery, DefaultPurgeEvery),
		MaxChecks:     cmp.Or(t.MaxChecks, DefaultMaxChecks),
		MaxLaneChecks: cmp.Or(t.MaxLaneChecks, DefaultMaxLaneChecks),
	}
}

func (s Settings) validate() error {
	if (s.Token == "") == (s.TokenFile == "") {
		return errors.New("set one of --token and --token-file")
	}
	return cmp.Or(
		between("tick", s.Tuning.Tick, time.Millisecond, time.Hour),
		between("purge-every", s.Tuning.PurgeEvery, time.Millisecond, 24*time.Hour),
		between("max-checks", s.Tuning.MaxChecks, 1, spec.MaxItems),
		between("max-lane-checks", s.Tuning.MaxLaneChecks, 1, spec.MaxItems),
	)
}

func between[T cmp.Ordered](flag string, value, least, most T) error {
	if value < least || value > most {
		return fmt.Errorf("--%s is %v; it must be from %v to %v", flag, value, least, most)
	}
	return nil
}

// token reads the file for each call, so that it may be written late and replaced at any time.
func (s Settings) token() (string, error) {
	if s.TokenFile == "" {
		return string(s.Token), nil
	}
	token, err := settings.ReadSecret(s.TokenFile)
	if err != nil {
		return "", fmt.Errorf("waiting for --token-file: %w", err)
	}
	return string(token), nil
}
