package spec

import (
	"cmp"
	"encoding/base64"
	"net/url"
	"strings"
	"time"
)

// Defaults and bounds of check-backs.
const (
	DefaultCheckAfter    = Duration(10 * time.Second)
	DefaultCheckTimeout  = Duration(5 * time.Second)
	DefaultCheckAttempts = 15
	MaxCheckGap          = 10 * time.Minute
)

// Endpoint is a URL that RMQ posts to, with the key that signs the request.
type Endpoint struct {
	URL string `json:"url,omitempty" yaml:"url,omitempty"`
	// Secret is write-only: any text, or "whsec_" and base64. When it is empty the stored one stays.
	Secret string `json:"secret,omitempty" yaml:"secret,omitempty"`
	// RemoveSecret deletes the stored secret.
	RemoveSecret bool `json:"remove_secret,omitempty" yaml:"remove_secret,omitempty"`
	// HasSecret is read-only.
	HasSecret bool `json:"has_secret,omitempty" yaml:"-"`
}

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
	p.Check = p.Check.resolve(cmp.Or(stored, &Producer{}).Check)
	return p, cmp.Or(ValidateName("name", p.Name), p.Check.validate())
}

// Redacted returns p without its secret.
func (p Producer) Redacted() Producer {
	p.Check.Secret = ""
	return p
}

// DefaultCheck returns the settings of a check that nobody configured.
func DefaultCheck() Check { return Check{}.resolve(Check{}) }

// Gap returns the wait after the given number of checks.
func (c Check) Gap(checks int) time.Duration {
	gap := c.After.Std()
	for ; checks > 0 && gap < MaxCheckGap; checks-- {
		gap *= 2
	}
	return min(gap, MaxCheckGap)
}

// SigningKey returns the bytes of a secret, by the rule of Standard Webhooks.
func SigningKey(secret string) ([]byte, error) {
	if encoded, ok := strings.CutPrefix(secret, "whsec_"); ok {
		return base64.StdEncoding.DecodeString(encoded)
	}
	return []byte(secret), nil
}

func (c Check) resolve(stored Check) Check {
	c.Endpoint = c.inherit(stored.Endpoint)
	c.After = cmp.Or(c.After, DefaultCheckAfter)
	c.Timeout = cmp.Or(c.Timeout, DefaultCheckTimeout)
	c.MaxAttempts = cmp.Or(c.MaxAttempts, DefaultCheckAttempts)
	return c
}

func (c Check) validate() error {
	if c.MaxAttempts < 1 || c.MaxAttempts > 1000 {
		return Invalid.Fieldf("check.max_attempts", "must be between 1 and 1000")
	}
	return cmp.Or(
		c.validateAs("check"),
		between("check.after", c.After.Std(), time.Millisecond, 24*time.Hour),
		between("check.timeout", c.Timeout.Std(), time.Millisecond, time.Minute),
	)
}

func (e Endpoint) inherit(stored Endpoint) Endpoint {
	if e.Secret == "" && e.URL != "" && !e.RemoveSecret {
		e.Secret = stored.Secret
	}
	return Endpoint{URL: e.URL, Secret: e.Secret, HasSecret: e.Secret != ""}
}

func (e Endpoint) validateAs(parent string) error {
	urlField, secretField := parent+".url", parent+".secret"
	if err := cmp.Or(ValidateLine(urlField, e.URL, MaxURL), ValidateLine(secretField, e.Secret, MaxShortText)); err != nil {
		return err
	}
	if key, err := SigningKey(e.Secret); err != nil || (e.Secret != "" && len(key) == 0) {
		return Invalid.Fieldf(secretField, `starts with "whsec_", so the rest must be base64`)
	}
	if e.URL == "" {
		if e.Secret != "" {
			return Invalid.Fieldf(urlField, "is required when a secret is set")
		}
		return nil
	}
	parsed, err := url.Parse(e.URL)
	switch {
	case err != nil || (parsed.Scheme != "http" && parsed.Scheme != "https") || parsed.Hostname() == "":
		return Invalid.Fieldf(urlField, "must be an absolute http:// or https:// URL")
	case parsed.User != nil:
		return Invalid.Fieldf(urlField, "must not hold a user or password, because readers see it; set %s", secretField)
	}
	return nil
}
