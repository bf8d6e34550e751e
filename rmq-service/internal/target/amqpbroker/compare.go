package amqpbroker

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strconv"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

// AMQP has no call that gives a queue's arguments. But the broker refuses a declaration that differs from
// the queue, and names one argument that differs, with its value.

// maxArguments bounds the declarations of one comparison.
const maxArguments = 16

var (
	inequivalent = regexp.MustCompile(`inequivalent arg '(x-[^']+)'`)
	// currentValue is missing from a reason that was cut at 255 bytes.
	currentValue = regexp.MustCompile(`but current is (?:none|'(.*)'|the value '(.*)' of type '(\w+)')$`)
)

// compare says how a queue differs from the type and the priorities that settings name. It is
// "" if it does not, if it is missing, or if the broker will not tell, as without the configure permission.
func (d *declarer) compare(ctx context.Context, queue string, settings *spec.Target) (string, error) {
	depth, err := d.inspect(ctx, queue)
	if err != nil || depth.Missing {
		return "", unlessRefused(err)
	}
	return share(ctx, &d.comparisons, fmt.Sprint(queue, "/", settings.QueueType, "/", settings.MaxPriority), func() (string, error) {
		arguments := settings.QueueArguments()
		for range maxArguments {
			err := d.declare(queue, arguments)
			refusal := failureWith(err, amqp.PreconditionFailed)
			if refusal == nil {
				return "", unlessRefused(err)
			}
			name, current := inequivalent.FindStringSubmatch(refusal.Reason), currentValue.FindStringSubmatch(refusal.Reason)
			if name == nil {
				break
			}
			if difference := describeDifference(settings, name[1], current); difference != "" || current == nil {
				return difference, nil
			}
			// No setting names this argument, so it is taken over, and the next declaration gets past it.
			if delete(arguments, name[1]); current[3] != "" {
				arguments[name[1]] = typedValue(current[2], current[3])
			} else if current[1] != "" {
				arguments[name[1]] = typedValue(current[1], "")
			}
		}
		return "", nil
	})
}

// describeDifference returns "" unless a setting names the argument. It takes the match of currentValue.
func describeDifference(settings *spec.Target, argument string, current []string) string {
	value := func(none string) string {
		if current == nil {
			return "another"
		}
		return cmp.Or(current[1], current[2], none)
	}
	switch {
	case argument == spec.ArgumentQueueType:
		return fmt.Sprintf("target.queue_type is %s, and the RabbitMQ queue's type is %s", settings.QueueType, value(string(spec.QueueClassic)))
	case argument == spec.ArgumentMaxPriority && settings.MaxPriority > 0:
		return fmt.Sprintf("target.max_priority is %d, and the RabbitMQ queue's is %s", settings.MaxPriority, value("not set"))
	}
	return ""
}

// typedValue turns the broker's text for an argument back into its value.
func typedValue(text, amqpType string) any {
	if amqpType == "bool" {
		return text == "true"
	}
	if number, err := strconv.ParseInt(text, 10, 64); err == nil && amqpType != "longstr" {
		return number
	}
	return text
}

// unlessRefused keeps only an error that leaves the question open.
func unlessRefused(err error) error {
	if failureWith(err, amqp.AccessRefused) != nil || failureWith(err, amqp.ResourceLocked) != nil {
		return nil
	}
	return err
}
