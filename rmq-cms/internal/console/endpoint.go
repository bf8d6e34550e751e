package console

import (
	"strings"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

// secretSetting is the signing secret of the endpoint whose settings start with parent.
func secretSetting(f *form, e *spec.Endpoint, parent, class string) setting {
	return setting{
		input: secretInputs(f, parent, class),
		fill: func() {
			f.fill(parent+".has_secret", tick(e.HasSecret), parent+".has_previous_secret", tick(e.HasPreviousSecret))
		},
		read: func() {
			e.Secret, e.GenerateSecret, e.RemoveSecret = f.Get(parent+".secret"), f.ticked(parent+".generate_secret"), f.ticked(parent+".remove_secret")
			e.RemovePreviousSecret = f.ticked(parent + ".remove_previous_secret")
			f.expect(!e.RemoveSecret, parent+".secret", "invalid.secret_and_removal")
		},
	}
}

// secretHeadersSetting is that endpoint's secret headers.
func secretHeadersSetting(f *form, e *spec.Endpoint, parent, class string) setting {
	return setting{
		input: secretHeaderInputs(f, parent, class),
		fill:  func() { f.Set(parent+".secret_header_names", strings.Join(e.SecretHeaderNames, " ")) },
		read: func() {
			headers, ok := parseSecretHeaders(f.Get(parent + ".secret_headers"))
			f.expect(ok, parent+".secret_headers", "invalid.secret_headers")
			e.SecretHeaders, e.RemoveSecretHeaders = headers, f.Values[parent+".remove_secret_headers"]
		},
	}
}

// parseSecretHeaders reads one "Name: value" a line. It also takes the "name=value" of the console's other headers.
func parseSecretHeaders(text string) (spec.SecretHeaders, bool) {
	headers := spec.SecretHeaders{}
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		end := strings.IndexAny(line, ":=")
		if end < 0 {
			return nil, false
		}
		name := strings.TrimSpace(line[:end])
		if _, twice := headers[name]; twice {
			return nil, false
		}
		headers[name] = strings.TrimSpace(line[end+1:])
	}
	return headers, true
}

// declared ends the form of a queue, topic or producer. If the reply has a secret to show, there is no redirect:
// it must not pass through an address or a cookie.
func declared(r *request, reply spec.Endpoints, section, to string) error {
	if secrets := reply.StandardSecrets(); len(secrets) > 0 {
		r.once = true
		return r.render(standardSecretsPage(r, secrets, section, to))
	}
	return saved(r, to)
}
