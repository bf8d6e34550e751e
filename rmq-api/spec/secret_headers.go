package spec

import (
	"encoding/base64"
	"maps"
	"net/textproto"
	"slices"
	"strings"
	"unicode"

	"github.com/reliable-message/rmq/rmq-api/internal/ascii"

	"golang.org/x/net/http/httpguts"
)

// Limits on the secret headers of one endpoint. The size counts names and values.
const (
	MaxSecretHeaders     = 8
	MaxSecretHeaderBytes = 8 << 10
)

// SecretHeaders are credentials that go with each request to an endpoint, by their names in any case:
// "Authorization" with "Bearer TOKEN" or "Basic USER:PASSWORD", or an API key under a name of its own.
type SecretHeaders map[string]string

// SecretHeader returns a header as it is stored and sent. Base64 has no colon, so Basic credentials with one are yet to be encoded.
func SecretHeader(name, value string) (storedName, storedValue string) {
	name = textproto.CanonicalMIMEHeaderKey(name)
	if scheme, login, _ := strings.Cut(value, " "); name == "Authorization" && strings.EqualFold(scheme, "Basic") && strings.Contains(login, ":") {
		value = "Basic " + base64.StdEncoding.EncodeToString([]byte(strings.TrimLeft(login, " ")))
	}
	return name, value
}

// FoldHeader returns a header's name as receivers compare it. CGI and its heirs also take an underscore for a dash.
func FoldHeader(name string) string { return strings.ReplaceAll(strings.ToLower(name), "_", "-") }

// resolveHeaders returns the headers that e gives, with the stored ones that stay.
func (e Endpoint) resolveHeaders(parent string, stored Endpoint) (SecretHeaders, error) {
	field, headers := parent+".secret_headers", SecretHeaders{}
	removes := func(name string) bool {
		return slices.ContainsFunc(e.RemoveSecretHeaders, func(removed string) bool { return strings.EqualFold(removed, name) })
	}
	if len(e.SecretHeaders) > MaxSecretHeaders {
		return nil, errManyHeaders(field)
	}
	for _, given := range slices.Sorted(maps.Keys(e.SecretHeaders)) {
		if err := validateSecretHeader(field, given, e.SecretHeaders[given]); err != nil {
			return nil, err
		}
		name, value := SecretHeader(given, e.SecretHeaders[given])
		if headers[name] != "" || removes(name) {
			return nil, Invalid.Fieldf(field, "names %s twice, or both sets and removes it", name)
		}
		headers[name] = value
	}
	var kept []string
	for name, value := range stored.SecretHeaders {
		if e.URL != "" && headers[name] == "" && !removes(name) {
			headers[name], kept = value, append(kept, name)
		}
	}
	// Otherwise whoever may edit the URL could have the credentials sent to one of their own.
	if slices.Sort(kept); len(kept) > 0 && e.URL != stored.URL {
		return nil, Invalid.Fieldf(field, "do not follow a changed URL; give these again, or remove them: %s", strings.Join(kept, ", "))
	}
	size := 0
	for name, value := range headers {
		size += len(name) + len(value)
	}
	switch {
	case len(headers) == 0:
		return nil, nil
	case len(headers) > MaxSecretHeaders || size > MaxSecretHeaderBytes:
		return nil, errManyHeaders(field)
	}
	return headers, nil
}

func errManyHeaders(field string) error {
	return TooLarge.Fieldf(field, "are over the limit of %d headers and %d bytes together", MaxSecretHeaders, MaxSecretHeaderBytes)
}

// validateSecretHeader quotes a name only if it is well formed and has a value, for otherwise it may be the secret.
func validateSecretHeader(field, name, value string) error {
	_, sent := SecretHeader(name, value)
	switch {
	case !httpguts.ValidHeaderFieldName(name) || len(name) > MaxShortText:
		return Invalid.Fieldf(field, "has a name that HTTP cannot carry; use letters, digits and dashes, as in X-Api-Key")
	case value == "":
		return Invalid.Fieldf(field, "has a header with no value; to delete one, name it in remove_secret_headers")
	case setByRMQ(FoldHeader(name)):
		return Invalid.Fieldf(field, "cannot hold %s, which belongs to RMQ or to HTTP itself", name)
	case strings.ContainsFunc(value, unicode.IsControl) || strings.TrimSpace(value) != value || !ascii.Is(sent):
		return Invalid.Fieldf(field, "has a value for %s that HTTP cannot carry; it must be one line of ASCII, with no white space around it", name)
	}
	return nil
}

// setByRMQ reports whether RMQ writes a header itself, or relies on its absence to send a request and read the reply.
func setByRMQ(name string) bool {
	return strings.HasPrefix(name, HeaderPrefix) || IsTraceHeader(name) || slices.Contains([]string{
		"accept-encoding", "connection", "content-encoding", "content-length", "content-type", "expect", "host", "keep-alive",
		"proxy-authorization", "proxy-connection", "te", "trailer", "transfer-encoding", "upgrade", "user-agent",
		"webhook-id", "webhook-signature", "webhook-timestamp",
	}, name)
}
