package checkback

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-runtime/outbound"
)

// readAnswer applies the reply rule. A 2xx with {"code":0,"data":1} is yes, and so is true as data.
// Code 0 with another integer or false is no. Anything else is unknown: a wrong no loses a message,
// and unknown only asks again. The detail says why, and never quotes the reply.
func readAnswer(reply outbound.Reply) (answer spec.Answer, detail string) {
	unknown := func(why string) (spec.Answer, string) {
		return spec.Unknown, fmt.Sprintf("HTTP %d%s", reply.Status, why)
	}
	if !reply.OK() {
		return unknown("")
	}
	if reply.Truncated {
		return unknown(fmt.Sprintf(", but the reply broke off or is over %d bytes", outbound.MaxReply))
	}
	code, data, ok := codeAndData(reply.Body)
	switch {
	case !ok:
		return unknown(`, but the reply is not a JSON object with one "code" and one "data"`)
	case integer(code) != "0":
		return unknown(`, but "code" is not 0`)
	case data == "true", integer(data) == "1":
		return spec.Yes, ""
	case data == "false", integer(data) != "":
		return spec.No, ""
	default:
		return unknown(`, but "data" is not an integer, true or false`)
	}
}

// codeAndData returns the two members as JSON text. Decoding into a struct would also accept
// "Code", and would let the last of two contradicting members win.
func codeAndData(body []byte) (code, data string, ok bool) {
	decoder := json.NewDecoder(bytes.NewReader(body))
	if open, err := decoder.Token(); err != nil || open != json.Delim('{') || !json.Valid(body) {
		return "", "", false
	}
	members := 0
	for decoder.More() {
		var value json.RawMessage
		name, err := decoder.Token()
		if err != nil || decoder.Decode(&value) != nil {
			return "", "", false
		}
		switch name {
		case "code":
			code, members = string(value), members+1
		case "data":
			data, members = string(value), members+1
		}
	}
	return code, data, members == 2 && code != "" && data != ""
}

// spelledInteger matches the spellings that the Java RMQ takes for the same number: 1, "1" and 1.0.
var spelledInteger = regexp.MustCompile(`^"?(0|-?[1-9][0-9]*)(?:\.0+)?"?$`)

// integer returns the digits of a JSON value that spells an integer, of any size, and else nothing.
func integer(value string) string {
	if match := spelledInteger.FindStringSubmatch(value); match != nil {
		return match[1]
	}
	return ""
}
