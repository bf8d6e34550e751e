package tracing

import (
	"log/slog"
	"net"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
)

const otlp = "OTEL_EXPORTER_OTLP_"

// rule is what OpenTelemetry's specification says of one kind of value.
type rule struct {
	// want describes a right value.
	want string
	// tidy returns a value as the SDK reads it best. Of a wrong one, it returns the part that is right.
	tidy func(value string) (tidied string, right bool)
}

// tidyVariables rewrites the process's OTEL_ variables, which the SDK reads by itself and partly more strictly than
// the specification allows. What is wrong is logged and ignored. No value is logged, because some hold secrets.
func tidyVariables(log *slog.Logger) {
	apply := func(r rule, variables ...string) {
		for _, variable := range variables {
			value, right := strings.TrimSpace(os.Getenv(variable)), true
			if value != "" {
				value, right = r.tidy(value)
			}
			if !right {
				log.Warn("a wrong value of a variable is ignored", "variable", variable, "want", r.want)
			}
			if value != os.Getenv(variable) {
				_ = os.Setenv(variable, value) // it fails only on a NUL, which no variable can hold
			}
		}
	}
	boolean := oneOf("true", "false")
	apply(boolean, "OTEL_SDK_DISABLED")
	apply(listOf(oneOf("otlp", "none")), "OTEL_TRACES_EXPORTER")
	apply(pairs, "OTEL_RESOURCE_ATTRIBUTES")
	apply(oneOf("always_on", "always_off", "traceidratio", "parentbased_always_on", "parentbased_always_off", "parentbased_traceidratio"),
		"OTEL_TRACES_SAMPLER")
	if strings.HasSuffix(os.Getenv("OTEL_TRACES_SAMPLER"), "traceidratio") {
		apply(ratio, "OTEL_TRACES_SAMPLER_ARG")
	}
	apply(number(1), "OTEL_BSP_MAX_QUEUE_SIZE", "OTEL_BSP_MAX_EXPORT_BATCH_SIZE")
	apply(delay, "OTEL_BSP_SCHEDULE_DELAY")
	apply(number(0), "OTEL_BSP_EXPORT_TIMEOUT", "OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT", "OTEL_ATTRIBUTE_COUNT_LIMIT",
		"OTEL_SPAN_ATTRIBUTE_VALUE_LENGTH_LIMIT", "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT", "OTEL_SPAN_EVENT_COUNT_LIMIT", "OTEL_SPAN_LINK_COUNT_LIMIT",
		"OTEL_EVENT_ATTRIBUTE_COUNT_LIMIT", "OTEL_LINK_ATTRIBUTE_COUNT_LIMIT")

	apply(oneOf("http/protobuf", "http/json", "grpc"), exporterVariables("PROTOCOL")...)
	apply(oneOf("gzip", "none"), exporterVariables("COMPRESSION")...)
	apply(boolean, exporterVariables("INSECURE")...)
	apply(number(0), exporterVariables("TIMEOUT")...)
	apply(listOf(pairs), exporterVariables("HEADERS")...)
	endpoint := httpURL
	if exporterSetting("PROTOCOL") == "grpc" {
		endpoint = grpcTarget
	}
	apply(endpoint, exporterVariables("ENDPOINT")...)
	if strings.HasPrefix(exporterSetting("ENDPOINT"), "http:") { // one exporter would not start, and the other would speak TLS
		apply(rule{"an https:// endpoint to go with it", func(string) (string, bool) { return "", false }},
			slices.Concat(exporterVariables("CERTIFICATE"), exporterVariables("CLIENT_CERTIFICATE"), exporterVariables("CLIENT_KEY"))...)
	}
}

// exporterVariables returns the variable for traces, and then the one for all signals.
func exporterVariables(name string) []string { return []string{otlp + "TRACES_" + name, otlp + name} }

// exporterSetting returns the first of them that is set.
func exporterSetting(name string) string {
	for _, variable := range exporterVariables(name) {
		if value := os.Getenv(variable); value != "" {
			return value
		}
	}
	return ""
}

func keepIf(right bool, value string) (string, bool) {
	if !right {
		return "", false
	}
	return value, true
}

func oneOf(words ...string) rule {
	return rule{strings.Join(words, " or "), func(value string) (string, bool) {
		value = strings.ToLower(strings.Trim(value, ", \t"))
		return keepIf(value == "" || slices.Contains(words, value), value)
	}}
}

func listOf(item rule) rule {
	return rule{item.want, func(value string) (string, bool) {
		kept, allRight := []string{}, true
		for _, text := range items(value) {
			if text, right := item.tidy(text); right {
				kept = append(kept, text)
			} else {
				allRight = false
			}
		}
		return strings.Join(kept, ","), allRight
	}}
}

// items leaves out the empty ones.
func items(list string) (found []string) {
	for item := range strings.SplitSeq(list, ",") {
		if item = strings.TrimSpace(item); item != "" {
			found = append(found, item)
		}
	}
	return found
}

func number(least uint64) rule {
	return rule{"a whole number from " + strconv.FormatUint(least, 10) + ", with no unit", func(value string) (string, bool) {
		n, err := strconv.ParseUint(value, 10, 31)
		return keepIf(err == nil && n >= least, value)
	}}
}

var (
	// With no delay at all, the SDK's loop would never rest.
	delay = rule{number(0).want, func(value string) (string, bool) {
		if strings.Trim(value, "0") == "" {
			value = "1"
		}
		return number(0).tidy(value)
	}}
	ratio = rule{"a number from 0 to 1", func(value string) (string, bool) {
		n, err := strconv.ParseFloat(value, 64)
		return keepIf(err == nil && n >= 0 && n <= 1, value)
	}}
	pairs = rule{"KEY=VALUE, with commas between them and special characters percent-encoded", func(value string) (string, bool) {
		list := items(value)
		return keepIf(!slices.ContainsFunc(list, func(pair string) bool {
			_, err := url.PathUnescape(pair)
			return err != nil || strings.IndexByte(pair, '=') < 1
		}), strings.Join(list, ","))
	}}
	// The exporters would pass over a bad endpoint, and send to their default one.
	httpURL = rule{"an http:// or https:// URL", func(value string) (string, bool) {
		u, err := url.Parse(value)
		if err != nil {
			return "", false
		}
		return keepIf((u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != "", u.String())
	}}
	grpcTarget = rule{"an http:// or https:// URL, or HOST:PORT", func(value string) (string, bool) {
		if host, port, err := net.SplitHostPort(value); err == nil && host != "" && port != "" && strings.Trim(port, "0123456789") == "" {
			value = "dns:///" + value
		}
		if u, err := url.Parse(value); err == nil && slices.Contains([]string{"dns", "unix", "unix-abstract"}, u.Scheme) {
			return value, true
		}
		return httpURL.tidy(value)
	}}
)
