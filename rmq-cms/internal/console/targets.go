package console

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/a-h/templ"

	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/spec"
)

// targetForm is one kind of target in a queue's form.
type targetForm struct {
	kind spec.TargetKind
	// settings returns those that only this kind has, with inputs of the given class. It is nil if there are none.
	settings func(f *form, t *spec.Target, class string) settings
	// facts shows those settings on the queue's page.
	facts func(r *request, t spec.Target) templ.Component
}

// targetForms is all that the console knows about kinds. The form's list of kinds, its styles and what it reads follow from this.
var targetForms = []targetForm{
	{kind: spec.RabbitMQ, facts: rabbitMQFacts, settings: func(f *form, t *spec.Target, class string) settings {
		types := append([]option{{Label: f.T("queue_type.any")}}, f.options("queue_type.", queueTypes()...)...)
		return settings{
			choiceSetting(f, &t.QueueType, field{Name: "target.queue_type", Key: "field.queue_type", Class: class}, types),
			typedSetting(f, &t.MaxPriority, field{Name: "target.max_priority", Key: "field.max_priority", Class: class},
				priorityText, func(name string) int { return int(f.readCount(name)) }),
		}
	}},
	{kind: spec.Pull},
	{kind: spec.Exchange, facts: exchangeFacts, settings: func(f *form, t *spec.Target, class string) settings {
		return settings{
			textSetting(f, &t.Exchange, field{Name: "target.exchange", Key: "field.exchange", Class: class}),
			textSetting(f, &t.Queue, field{Name: "target.queue", Key: "field.target_queue", Class: class}),
		}
	}},
	{kind: spec.Webhook, facts: webhookFacts, settings: func(f *form, t *spec.Target, class string) settings {
		return settings{
			textSetting(f, &t.URL, field{Name: "target.url", Key: "field.webhook_url", Class: class, Placeholder: "https://shop.example.com/hooks/paid"}),
			secretSetting(f, &t.Endpoint, "target", class),
			secretHeadersSetting(f, &t.Endpoint, "target", class),
			typedSetting(f, &t.Timeout, field{Name: "target.timeout", Key: "field.webhook_timeout", Class: class},
				func(d spec.Duration) string { return cmp.Or(d, spec.DefaultWebhookTimeout).String() }, f.readDuration),
		}
	}},
}

func targetKinds() []string {
	return slice.Map(targetForms, func(target targetForm) string { return string(target.kind) })
}

func queueTypes() []string {
	return slice.Map(spec.QueueTypes(), func(t spec.QueueType) string { return string(t) })
}

func priorityText(priority int) string { return when(priority != 0, strconv.Itoa(priority)) }

// targetSettings returns the settings of all kinds. Only those of the chosen kind are read, since the page hides the rest.
func targetSettings(f *form, t *spec.Target) (all settings) {
	for _, target := range targetForms {
		if target.settings == nil {
			continue
		}
		for _, s := range target.settings(f, t, "full for-"+string(target.kind)) {
			if f.Get("target.kind") != string(target.kind) {
				s.read = func() {}
			}
			all = append(all, s)
		}
	}
	return all
}

// targetFacts shows the settings that only t's kind has.
func targetFacts(r *request, t spec.Target) templ.Component {
	for _, target := range targetForms {
		if target.kind == t.Kind && target.facts != nil {
			return target.facts(r, t)
		}
	}
	return templ.NopComponent
}

// targetStyles returns the rules that hide a kind's inputs while another is chosen, unless they have an error to show.
// The content policy allows no style in a page, so they go into a style sheet.
func targetStyles() (css []byte) {
	for _, kind := range targetKinds() {
		css = fmt.Appendf(css, `form:not(:has([name="target.kind"] [value="%s"]:checked)) .for-%[1]s:not(:has(.fault)) { display: none; }`+"\n", kind)
	}
	return css
}
