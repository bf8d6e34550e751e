package target

import "github.com/reliable-message/rmq/rmq-api/spec"

// Describe sets the headers for a message's key, topic and routing key, as far as it has them.
func Describe(m *spec.Message, set func(name, value string)) {
	for _, h := range [...][2]string{{spec.HeaderKey, m.Key}, {spec.HeaderTopic, m.Topic}, {spec.HeaderRoutingKey, m.RoutingKey}} {
		if h[1] != "" {
			set(h[0], h[1])
		}
	}
}

// HTTPHeaders returns what any HTTP request about a message says of it, with its trace context and its properties. Check-backs use them too.
func HTTPHeaders(m *spec.Message) map[string]string {
	headers := map[string]string{}
	for name, value := range m.Headers {
		if spec.IsTraceHeader(name) && spec.ValidateLine(name, value, spec.MaxReason) == nil {
			headers[name] = value
		}
	}
	Describe(m, func(name, value string) { headers[name] = value })
	if m.Queue != "" {
		headers[spec.HeaderQueue] = m.Queue
	}
	if m.Producer != "" {
		headers[spec.HeaderProducer] = m.Producer
	}
	// A server may refuse a coding that HTTP does not know, such as the utf-8 of many AMQP clients.
	if coding := m.Compression(); coding != "" {
		headers["content-encoding"] = coding
	}
	return spec.JoinProperties(headers, m.Properties)
}
