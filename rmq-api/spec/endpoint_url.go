package spec

import (
	"errors"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"github.com/reliable-message/rmq/rmq-api/internal/ascii"

	"golang.org/x/net/idna"
)

var (
	// hostLabel is what a resolver looks up. Containers' names may have an underscore.
	hostLabel = regexp.MustCompile(`^\w([\w-]{0,61}\w)?$`)
	// numericHost matches what C's resolver reads as an IPv4 address, such as 127.1 or 0x7f000001.
	numericHost = regexp.MustCompile(`(?i)^((\d+|0x[0-9a-f]*)(\.|$))+$`)
)

// validateURL refuses a URL to which no request can be made. Its errors quote none of it, because it may hold a key.
func validateURL(parent, rawURL string) error {
	field := parent + ".url"
	if err := ValidateLine(field, rawURL, MaxURL); err != nil {
		return err
	}
	if strings.ContainsFunc(rawURL, unicode.IsSpace) {
		return Invalid.Fieldf(field, "must not hold white space; write a space as %%20")
	}
	scheme, _, absolute := strings.Cut(strings.ToLower(rawURL), "://")
	u, err := url.Parse(rawURL)
	switch _, badEscape := errors.AsType[url.EscapeError](err); {
	case !absolute || (scheme != "http" && scheme != "https"):
		return Invalid.Fieldf(field, "must be an absolute http:// or https:// URL")
	case badEscape:
		return Invalid.Fieldf(field, "has a %% that starts no valid escape; write a percent sign as %%25")
	case err != nil:
		return Invalid.Fieldf(field, "has a host or a port that is not valid; write it as in https://example.com:8443/path")
	case u.User != nil:
		return Invalid.Fieldf(field, `must not hold a user or password, because readers see it; in %s.secret_headers, set Authorization to "Basic USER:PASSWORD"`, parent)
	}
	if _, err := CallableHost(u); err != nil {
		return Invalid.Fieldf(field, "%v", err)
	}
	return nil
}

// CallableHost returns u's host as it is looked up, or says why no connection can be made to its host and port.
// The error continues a sentence that starts with the URL's name.
func CallableHost(u *url.URL) (string, error) {
	if port, err := strconv.ParseUint(u.Port(), 10, 16); u.Port() != "" && (err != nil || port == 0) {
		return "", errors.New("must have a port from 1 to 65535")
	}
	host := u.Hostname()
	if !ascii.Is(host) {
		var err error
		if host, err = idna.Lookup.ToASCII(host); err != nil {
			return "", errors.New("has a host that is no valid international domain name")
		}
	}
	switch ip, err := netip.ParseAddr(host); {
	case host == "":
		return "", errors.New("has no host")
	case err != nil:
		return host, validateHostName(host)
	case ForbiddenAddress(ip):
		return "", errors.New("has a link-local or cloud metadata address, which RMQ never calls")
	case ip.Is6() && (ip.Zone() != "" || !strings.HasPrefix(u.Host, "[")):
		return "", errors.New("must have its IPv6 address in brackets, and without a zone")
	case ip.IsMulticast() || ip.Unmap() == netip.AddrFrom4([4]byte{255, 255, 255, 255}):
		return "", errors.New("has a multicast or broadcast address, which takes no connection")
	}
	return host, nil
}

func validateHostName(host string) error {
	if numericHost.MatchString(host) {
		return errors.New("has an IPv4 address that is not four numbers from 0 to 255, without leading zeros")
	}
	name := strings.TrimSuffix(host, ".")
	for label := range strings.SplitSeq(name, ".") {
		if !hostLabel.MatchString(label) || len(name) > 253 {
			return errors.New("has a host name that is not valid: it takes up to 253 characters, " +
				"with 1 to 63 letters, digits, underscores or inner dashes between its dots")
		}
	}
	return nil
}

// ForbiddenAddress reports whether ip is one at which cloud platforms hand out their machines' credentials.
// Loopback and private addresses are allowed: that is where producers live.
func ForbiddenAddress(ip netip.Addr) bool {
	ip = ip.WithZone("").Unmap()
	if nat64 := netip.MustParsePrefix("64:ff9b::/96"); nat64.Contains(ip) {
		ip = netip.AddrFrom4([4]byte(ip.AsSlice()[12:]))
	}
	switch ip.String() {
	case "fd00:ec2::254", "100.100.100.200": // metadata services outside the link-local ranges
		return true
	}
	return ip.IsLinkLocalUnicast() || ip.IsLinkLocalMulticast()
}
