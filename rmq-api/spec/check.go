package spec

import (
	"cmp"
	"time"
)

// Defaults and bounds of check-backs.
const (
	DefaultCheckAfter    = Duration(10 * time.Second)
	DefaultCheckTimeout  = Duration(5 * time.Second)
	DefaultCheckAttempts = 15
	MaxCheckGap          = 10 * time.Minute
)

// Check says whom to ask about a pre-message that is not confirmed, and how often.
type Check struct {
	Endpoint `yaml:",inline"`
	// After is the wait before the first check. Gaps then double, up to MaxCheckGap.
	After       Duration `json:"after,omitempty" yaml:"after,omitempty"`
	Timeout     Duration `json:"timeout,omitempty" yaml:"timeout,omitempty"`
	MaxAttempts int      `json:"max_attempts,omitempty" yaml:"max_attempts,omitempty"`
}

// Producer is a name with check settings of its own, for a queue that several services send to.
type Producer struct {
	Name  string `json:"name,omitempty" yaml:"name"`
	Check Check  `json:"check,omitzero" yaml:"check,omitempty"`
	// Version changes with the settings and secrets. A declaration that gives it replaces the settings whole.
	Version string `json:"version,omitempty" yaml:"-"`
}

// Resolve returns the settings to store: validated, with defaults, and with what carries over
// from the stored producer, which may be nil.
func (p Producer) Resolve(stored *Producer) (Producer, error) {
	err := p.Check.resolve(cmp.Or(stored, &Producer{}).Check)
	return p, cmp.Or(ValidateName("name", p.Name), err)
}

// Redacted returns p without its secrets.
func (p Producer) Redacted() Producer {
	p.Check.Endpoint = p.Check.redacted()
	return p
}

// DefaultCheck returns the settings of a check that nobody configured.
func DefaultCheck() Check {
	return Check{After: DefaultCheckAfter, Timeout: DefaultCheckTimeout, MaxAttempts: DefaultCheckAttempts}
}

// Gap returns the wait after the given number of checks.
func (c Check) Gap(checks int) time.Duration {
	gap := c.After.Std()
	for ; checks > 0 && gap < MaxCheckGap; checks-- {
		gap *= 2
	}
	return min(gap, MaxCheckGap)
}

// resolve fills in the defaults and what carries over from the stored check, and validates c.
func (c *Check) resolve(stored Check) (err error) {
	c.Endpoint, err = c.Endpoint.resolve("check", stored.Endpoint)
	c.After = cmp.Or(c.After, DefaultCheckAfter)
	c.Timeout = cmp.Or(c.Timeout, DefaultCheckTimeout)
	c.MaxAttempts = cmp.Or(c.MaxAttempts, DefaultCheckAttempts)
	if c.MaxAttempts < 1 || c.MaxAttempts > 1000 {
		return Invalid.Fieldf("check.max_attempts", "must be between 1 and 1000")
	}
	return cmp.Or(
		err,
		between("check.after", c.After.Std(), time.Millisecond, 24*time.Hour),
		between("check.timeout", c.Timeout.Std(), time.Millisecond, time.Minute),
	)
}
