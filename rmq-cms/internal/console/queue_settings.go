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
			choiceSetting(f, &q.Target.Kind, field{Name: "target.kind", Key: "field.target"}, append(automatic, r.options("target.", targetKinds()...)...)),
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
