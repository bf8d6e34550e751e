package console

import (
	"slices"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

// queueSettings are the inputs of a queue's form, by card.
type queueSettings struct{ general, delivery, check settings }

func (s queueSettings) all() settings { return slices.Concat(s.general, s.delivery, s.check) }

func newQueueSettings(r *request, q *spec.Queue) queueSettings {
	f, automatic := r.form, []option{{Label: r.T("value.default")}}
	return queueSettings{
		general: settings{
			textSetting(f, &q.Description, field{Name: "description", Key: "field.description", Class: when(r.name != "", "full")}),
		},
		delivery: slices.Concat(settings{
			choiceSetting(f, &q.Target.Kind, field{Name: "target.kind", Key: "field.target"}, append(automatic, r.options("target.", "rabbitmq", "pull", "exchange", "webhook")...)),
			choiceSetting(f, &q.DoneOn, field{Name: "done_on", Key: "field.done_on"}, append(automatic, r.options("done_on.", "consumer", "broker")...)),
		}, targetSettings(f, &q.Target), settings{
			typedSetting(f, &q.Resend, field{Name: "resend", Key: "field.resend"}, durationsText, f.readDurations),
			durationSetting(f, &q.AckTimeout, field{Name: "ack_timeout", Key: "field.ack_timeout"}),
			typedSetting(f, &q.Rate, field{Name: "rate", Key: "field.rate", Placeholder: r.T("value.no_limit")}, rateText, f.readFloat),
			durationSetting(f, &q.Retention, field{Name: "retention", Key: "field.retention"}),
			boxSetting(f, &q.Ordered, field{Name: "ordered", Key: "field.ordered", Class: "full"}),
		}),
		check: checkSettings(f, &q.Check),
	}
}

// targetSettings are those that only some kinds of target have. The page hides the others, and they are not read.
func targetSettings(f *form, t *spec.Target) settings {
	of := func(kind spec.TargetKind, s setting) setting {
		if f.Get("target.kind") != string(kind) {
			s.read = func() {}
		}
		return s
	}
	return settings{
		of(spec.Exchange, textSetting(f, &t.Exchange, field{Name: "target.exchange", Key: "field.exchange", Class: "full for-exchange"})),
		of(spec.Exchange, textSetting(f, &t.Queue, field{Name: "target.queue", Key: "field.target_queue", Class: "full for-exchange"})),
		of(spec.Webhook, textSetting(f, &t.URL, field{Name: "target.url", Key: "field.webhook_url", Class: "full for-webhook", Placeholder: "https://shop.example.com/hooks/paid"})),
		of(spec.Webhook, secretSetting(f, &t.Endpoint, "target", "full for-webhook")),
	}
}
