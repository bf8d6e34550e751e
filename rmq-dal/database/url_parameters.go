package database

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// parameter is one of a URL's, decoded. No error quotes its value.
type parameter struct{ name, value string }

var (
	separators = strings.NewReplacer("-", "", "_", "")
	plainName  = regexp.MustCompile(`^[\w.-]{1,64}$`)
	errUnknown = errors.New("is not one that RMQ knows: correct or remove it")
)

// key is the same for sslmode, ssl-mode, ssl_mode and sslMode.
func (p parameter) key() string { return separators.Replace(strings.ToLower(p.name)) }

func (p parameter) is(values ...string) bool {
	return slices.Contains(values, strings.ToLower(p.value))
}

func (p parameter) boolean() (bool, error) {
	if on := p.is("true", "1", "yes", "on"); on || p.is("false", "0", "no", "off") {
		return on, nil
	}
	return false, errors.New("must be true or false")
}

func (p parameter) count(unit string) (uint64, error) {
	n, err := strconv.ParseUint(p.value, 10, 31)
	if err != nil {
		return 0, errors.New("must be a whole number of " + unit)
	}
	return n, nil
}

func splitQuery(query string, unescape func(string) (string, error)) (parameters []parameter, err error) {
	for pair := range strings.SplitSeq(strings.ReplaceAll(query, "&amp;", "&"), "&") { // &amp; is from an XML file
		if strings.TrimSpace(pair) == "" {
			continue
		}
		rawName, rawValue, _ := strings.Cut(pair, "=")
		name, nameErr := unescape(strings.TrimSpace(rawName))
		value, valueErr := unescape(strings.TrimSpace(rawValue))
		if nameErr != nil || valueErr != nil || !plainName.MatchString(name) {
			return nil, fmt.Errorf("parameter %d of the URL is malformed: write NAME=VALUE, with special characters percent-encoded", len(parameters)+1)
		}
		parameters = append(parameters, parameter{name, value})
	}
	return parameters, nil
}

// eachParameter names all the parameters that take refuses, so that one correction is enough.
func eachParameter(parameters []parameter, take func(parameter) error) error {
	var refusals []string
	for i, p := range parameters {
		err := take(p)
		if errors.Is(err, errUnknown) && i > 0 && strings.HasSuffix(parameters[i-1].key(), "password") {
			// It may be the rest of the password, and so may those after it.
			refusals = append(refusals, "the parameter after "+parameters[i-1].name+" "+err.Error()+", or write an & in a password as %26")
			break
		}
		if err != nil {
			refusals = append(refusals, "the parameter "+p.name+" "+err.Error())
		}
	}
	if refusals == nil {
		return nil
	}
	return errors.New(strings.Join(refusals, "; "))
}

// needless has the keys of other drivers' parameters that ask for what RMQ does anyway, or that
// only tune the insides of those drivers.
var needless = strings.Fields(`
	charset encoding characterencoding useunicode collation connectioncollation serverversion
	autoreconnect autoreconnectforpools reconnect maxreconnects failoverreadonly loadbalancehosts hostrecheckseconds
	keepalives keepalivesidle keepalivesinterval keepalivescount tcpkeepalive tcpnodelay
	pgbouncer supa workaround uselibpqcompat
	statementcachesize preparethreshold preparedstatements preparedstatementcachesize preparedstatementcachequeries preferquerymode binaryparameters
	cacheprepstmts prepstmtcachesize prepstmtcachesqllimit useserverprepstmts uselocalsessionstate usecursorfetch
	rewritebatchedstatements rewritebatchedinserts allowmultiqueries useaffectedrows stringtype assumeminserverversion
	zerodatetimebehavior uselegacydatetimecode usejdbccomplianttimezoneshift tinyint1isbit nullcatalogmeanscurrent useinformationschema
	sslcompression sslrenegotiationlimit strict`)

// needlessValues is the same for parameters of which only some values are such.
var needlessValues = map[string][]string{
	"gssencmode":               {"disable", "prefer"},
	"targetservertype":         {"primary", "master", "preferprimary", "any"},
	"readonly":                 {"false"},
	"allowpublickeyretrieval":  {"true"},
	"allowloadlocalinfile":     {"false"},
	"createdatabaseifnotexist": {"false"},
}

var (
	poolSize    = regexp.MustCompile(`^(pool|poolmaxconns|connectionlimit|(max|maximum)?poolsize|maxconns|maxopenconns)$`)
	poolTuning  = regexp.MustCompile(`^(pool|minpoolsize$|maxoverflow$|max(idle)?connectionlifetime$)`)
	settingName = regexp.MustCompile(`(?i)^(\w+([_.]\w+)+|autocommit|profiling|timestamp|timezone|datestyle|intervalstyle|role|jit|geqo|xmlbinary|xmloption)$`)
)

// takeForeign judges a parameter that is not the driver's own. It reports whether that is one for the server.
func takeForeign(p parameter) (isSetting bool, err error) {
	switch key := p.key(); {
	case slices.Contains(needless, key), p.is(needlessValues[key]...):
		return false, nil
	case needlessValues[key] != nil:
		return false, fmt.Errorf("asks for what RMQ cannot do: write %s=%s, or remove it", p.name, needlessValues[key][0])
	case poolSize.MatchString(key):
		return false, errors.New("sizes another program's pool: remove it, and use --db-pool-size, or the relay's --outbox-pool-size")
	case poolTuning.MatchString(key):
		return false, errors.New("tunes another program's pool: remove it")
	case mentionsTLS(key), key == "encrypt", key == "secure":
		return false, fmt.Errorf("%w; for TLS, write sslmode=verify-full, and name PEM files with sslrootcert, sslcert and sslkey", errUnknown)
	case strings.Contains(key, "keystore"), strings.Contains(key, "truststore"):
		return false, errors.New("is for a Java key store: name PEM files with sslrootcert, sslcert and sslkey")
	case settingName.MatchString(p.name):
		return true, nil
	}
	return false, errUnknown
}
