package main

import (
	"encoding/base64"
	"errors"
	"fmt"
	netmail "net/mail"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/wneessen/go-mail"
)

const (
	maxRecipient = 254       // bytes, the limit of SMTP
	maxTitle     = 200       // characters
	maxContent   = 256 << 10 // bytes
)

// letter is the body of POST /send, and of the message.
type letter struct {
	Recipient string `json:"recipient"`
	Title     string `json:"title"`
	Content   string `json:"content"`
}

func (l letter) validate() error {
	switch {
	case !isPlainAddress(l.Recipient):
		return fmt.Errorf("recipient must be one address of at most %d bytes, such as ada@example.com", maxRecipient)
	case strings.TrimSpace(l.Title) == "":
		return errors.New("title is required")
	case utf8.RuneCountInString(l.Title) > maxTitle:
		return fmt.Errorf("title is longer than %d characters", maxTitle)
	case strings.ContainsFunc(l.Title, breaksLine):
		return errors.New("title must be one line, with no control characters")
	case strings.TrimSpace(l.Content) == "":
		return errors.New("content is required")
	case len(l.Content) > maxContent:
		return fmt.Errorf("content is longer than %d bytes", maxContent)
	}
	return nil
}

// isPlainAddress refuses what else a To header may hold: names, comments, groups and lists.
func isPlainAddress(text string) bool {
	if len(text) > maxRecipient || strings.ContainsFunc(text, breaksLine) {
		return false
	}
	parsed, err := netmail.ParseAddress(text)
	return err == nil && parsed.Address == text
}

func breaksLine(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp) }

// compose gives every copy the same Message-ID, by which a mailbox can tell a duplicate.
func (l letter) compose(id string, from *netmail.Address) (*mail.Msg, error) {
	msg := mail.NewMsg()
	msg.SetMessageIDWithValue(id + from.Address[strings.LastIndex(from.Address, "@"):])
	msg.Subject(subject(l.Title))
	msg.SetBodyString(mail.TypeTextPlain, l.Content)
	return msg, errors.Join(msg.From(from.String()), msg.To(l.Recipient))
}

// subject encodes the titles that the library would pass on as they are, though they would not be read
// so: a reader decodes "=?…?=", perhaps into a line break, and a run of spaces can fold into an empty line.
func subject(title string) string {
	if !strings.Contains(title, "=?") && !strings.Contains(title, "  ") {
		return title
	}
	var words []string
	for part := range slices.Chunk([]rune(title), 11) { // a word may have 75 bytes
		words = append(words, "=?UTF-8?b?"+base64.StdEncoding.EncodeToString([]byte(string(part)))+"?=")
	}
	return strings.Join(words, " ")
}
