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

func (v *visit) cookie(name string) string {
	cookie, err := v.r.Cookie(name)
	if err != nil {
		return ""
	}
	return cookie.Value
}

// setCookie believes X-Forwarded-Proto from anyone: it can only make the sender's own cookie stricter.
func (v *visit) setCookie(name, value string, life time.Duration) {
	http.SetCookie(v.w, &http.Cookie{ //nolint:gosec // Secure wherever there is TLS
		Name: name, Value: value, Path: "/", MaxAge: int(life / time.Second), HttpOnly: true, SameSite: http.SameSiteLaxMode,
		Secure: v.r.TLS != nil || v.r.Header.Get("X-Forwarded-Proto") == "https",
	})
}

// flash is the outcome of an action, shown once on the page that follows it.
type flash struct {
	Text   string
	Failed bool
}

const failedMark = "!"

func (v *visit) leaveFlash(f flash) {
	value := base64.RawURLEncoding.EncodeToString([]byte(f.Text))
	if f.Failed {
		value = failedMark + value
	}
	v.setCookie(flashCookie, value, time.Minute)
}

func (v *visit) takeFlash() {
	value, failed := strings.CutPrefix(v.cookie(flashCookie), failedMark)
	if value == "" {
		return
	}
	v.setCookie(flashCookie, "", expired)
	if text, err := base64.RawURLEncoding.DecodeString(value); err == nil {
		v.flash = flash{Text: string(text), Failed: failed}
	}
}

func (v *visit) savePreferences() error {
	const year = 365 * 24 * time.Hour
	if v.form.Has("language") {
		v.setCookie(languageCookie, v.catalog.Pick(v.form.Get("language")).Tag, year)
	}
	switch theme := v.form.Get("theme"); theme {
	case "light", "dark", "auto":
		v.setCookie(themeCookie, theme, year)
	}
	return v.redirect(v.back())
}
