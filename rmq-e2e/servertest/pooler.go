package servertest

import "testing"

// StartPooler starts a PgBouncer in front of the PostgreSQL at serverURL, and gives it that URL's database and parameters.
// It pools transactions, and has its default settings but for config.
func StartPooler(t testing.TB, serverURL, config string) *Private {
	t.Helper()
	p := NewPrivate(t, "pgbouncer")
	p.Config, p.URL = config, WithHosts(t, serverURL, p.URL)
	p.LeadTo(serverURL)
	p.Start()
	return p
}

// LeadTo points a PgBouncer at another server by a reload, which keeps its clients.
func (p *Private) LeadTo(serverURL string) { p.Control("to", serverURL) }
