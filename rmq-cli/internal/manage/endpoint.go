package manage

import (
	"cmp"
	"errors"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-runtime/settings"
)

// endpointFlags are those of a check URL or a webhook. No secret is a flag's value, which other users of the host could read.
type endpointFlags struct {
	URL            *string `placeholder:"URL" help:"Where RMQ posts. An empty value removes it."`
	SecretFile     string  `nonempty:"" placeholder:"FILE" help:"A file with the key that signs those requests."`
	GenerateSecret bool    `help:"Sign them with a new random key, which is printed once."`
	RemoveSecret   bool    `help:"Stop signing them."`

	RemovePreviousSecret bool `help:"Stop signing them with the replaced key as well, after a rollout or a leak."`

	SecretHeaderFile   []string `sep:"none" placeholder:"NAME=FILE" help:"A header for those requests, such as Authorization, and the file with its value. Repeat it for more."`
	SecretHeaderEnv    []string `sep:"none" placeholder:"NAME=VARIABLE" help:"The same, with the value in a variable."`
	RemoveSecretHeader []string `placeholder:"NAME" help:"Stop sending these headers."`
}

func (f endpointFlags) patch(prefix string) (spec.EndpointPatch, error) {
	secret, err := readSecret(prefix+"-secret-file", f.SecretFile)
	headers := spec.SecretHeaders{}
	err = cmp.Or(err,
		readHeaders(headers, prefix+"-secret-header-file", f.SecretHeaderFile, settings.ReadSecret),
		readHeaders(headers, prefix+"-secret-header-env", f.SecretHeaderEnv, readVariable),
	)
	return spec.EndpointPatch{
		URL: f.URL, Secret: *cmp.Or(secret, new("")), GenerateSecret: f.GenerateSecret, RemoveSecret: f.RemoveSecret,
		RemovePreviousSecret: f.RemovePreviousSecret, SecretHeaders: headers, RemoveSecretHeaders: f.RemoveSecretHeader,
	}, err
}

// readHeaders adds a header for each NAME=SOURCE. Its errors quote neither, because people put the secret itself there.
func readHeaders(into spec.SecretHeaders, flag string, given []string, read func(source string) (settings.Secret, error)) error {
	for _, pair := range given {
		name, source, found := strings.Cut(pair, "=")
		if !found || into[name] != "" {
			return invalid("--%s takes a header's name, = and where its value is, once for each name", flag)
		}
		value, err := read(source)
		if err != nil {
			return invalid("--%s: %v", flag, err)
		}
		into[name] = string(value)
	}
	return nil
}

func readVariable(name string) (settings.Secret, error) {
	if value := strings.TrimSpace(os.Getenv(name)); value != "" {
		return settings.Secret(value), nil
	}
	return "", errors.New("the variable that it names is not set, or is empty")
}

// secretNotes writes, as YAML comments, which secrets are set.
func (p *page) secretNotes(endpoints spec.Endpoints) {
	for _, parent := range slices.Sorted(maps.Keys(endpoints)) {
		e := endpoints[parent]
		if e.HasSecret {
			p.line("# %s.secret is set", parent)
		}
		if e.HasPreviousSecret {
			p.line("# requests are also signed with the previous %[1]s.secret, until you give --%[1]s-remove-previous-secret", parent)
		}
		if len(e.SecretHeaderNames) > 0 {
			p.line("# %s.secret_headers has %s", parent, strings.Join(e.SecretHeaderNames, ", "))
		}
	}
	secrets := endpoints.StandardSecrets()
	for _, setting := range slices.Sorted(maps.Keys(secrets)) {
		p.line("# %s for the receiver's Standard Webhooks library, shown only this once: %s", setting, secrets[setting])
	}
}
