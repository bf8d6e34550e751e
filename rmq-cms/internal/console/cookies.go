package console

import (
	"encoding/base64"
	"net/http"
	"strings"
	"time"
)

const (
	sessionCookie  = "rmq_session"
	flashCookie    = "rmq_flash"
	languageCookie = "rmq_language"
	themeCookie    = "rmq_theme"
	zoneCookie     = "rmq_zone" // The script sets it.

	expired = -time.Second
)

// cookies reads those of a request, and sets those of its answer.
type cookies struct {
	w http.ResponseWriter
	r *http.Request
}

func (c cookies) get(name string) string {
	cookie, err := c.r.Cookie(name)
	if err != nil {
		return ""
	}
	return cookie.Value
}

// set believes X-Forwarded-Proto from anyone: it can only make the sender's own cookie stricter.
func (c cookies) set(name, value string, life time.Duration) {
	http.SetCookie(c.w, &http.Cookie{ //nolint:gosec // Secure wherever there is TLS
		Name: name, Value: value, Path: "/", MaxAge: int(life / time.Second), HttpOnly: true, SameSite: http.SameSiteLaxMode,
		Secure: c.secure(),
	})
}

func (c cookies) secure() bool {
	return c.r.TLS != nil || c.r.Header.Get("X-Forwarded-Proto") == "https"
}

// flash is the outcome of an action, shown once on the page that follows it.
type flash struct {
	Text   string
	Failed bool
}

const failedMark = "!"

func (c cookies) leaveFlash(f flash) {
	value := base64.RawURLEncoding.EncodeToString([]byte(f.Text))
	if f.Failed {
		value = failedMark + value
	}
	c.set(flashCookie, value, time.Minute)
}

func (c cookies) takeFlash() flash {
	value, failed := strings.CutPrefix(c.get(flashCookie), failedMark)
	if value == "" {
		return flash{}
	}
	c.set(flashCookie, "", expired)
	text, err := base64.RawURLEncoding.DecodeString(value)
	if err != nil {
		return flash{}
	}
	return flash{Text: string(text), Failed: failed}
}
