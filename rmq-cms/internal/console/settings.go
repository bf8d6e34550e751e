package console

import (
	"strconv"

	"github.com/a-h/templ"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

// setting ties an input to one field of a queue, topic or producer. A form draws, fills and reads the same
// list of settings, so it cannot show a value that it does not save.
type setting struct {
	input templ.Component
	// fill copies the field to the form, and read copies the form to the field.
	fill, read func()
}

type settings []setting

func (list settings) fill() {
	for _, s := range list {
		s.fill()
	}
}

// read notes a value that it cannot parse in the form's unreadable.
func (list settings) read() {
	for _, s := range list {
		s.read()
	}
}

// typedSetting is a text input, given how to write its value and how to read it from the form.
func typedSetting[T any](f *form, value *T, in field, write func(T) string, read func(name string) T) setting {
	return setting{
		input: f.input(in),
		fill:  func() { f.Set(in.Name, write(*value)) },
		read:  func() { *value = read(in.Name) },
	}
}

func textSetting(f *form, value *string, in field) setting {
	return typedSetting(f, value, in, func(text string) string { return text }, f.text)
}

func durationSetting(f *form, value *spec.Duration, in field) setting {
	return typedSetting(f, value, in, spec.Duration.String, f.readDuration)
}

func countSetting(f *form, value *int, in field) setting {
	return typedSetting(f, value, in, strconv.Itoa, func(name string) int { return int(f.readCount(name)) })
}

func choiceSetting[T ~string](f *form, value *T, in field, options []option) setting {
	return setting{
		input: f.dropdown(in, options),
		fill:  func() { f.Set(in.Name, string(*value)) },
		read:  func() { *value = T(f.Get(in.Name)) },
	}
}

func boxSetting(f *form, value *bool, in field) setting {
	return setting{
		input: f.checkbox(in),
		fill:  func() { f.Set(in.Name, tick(*value)) },
		read:  func() { *value = f.ticked(in.Name) },
	}
}

func checkSettings(f *form, c *spec.Check) settings {
	return settings{
		textSetting(f, &c.URL, field{Name: "check.url", Key: "field.check_url", Class: "full", Placeholder: "https://orders.example.com/rmq/check"}),
		secretSetting(f, &c.Endpoint, "check", "full"),
		secretHeadersSetting(f, &c.Endpoint, "check", "full"),
		durationSetting(f, &c.After, field{Name: "check.after", Key: "field.check_after"}),
		durationSetting(f, &c.Timeout, field{Name: "check.timeout", Key: "field.check_timeout"}),
		countSetting(f, &c.MaxAttempts, field{Name: "check.max_attempts", Key: "field.check_attempts"}),
	}
}
