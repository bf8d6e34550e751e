// Package payment is all that the payment service and the account service share: one queue and its message.
package payment

// Queue is the default name of the queue between them.
const Queue = "orders.paid"

// OrderPaid is the body of a message, as JSON.
type OrderPaid struct {
	Order   string `json:"order"`
	Account string `json:"account"`
	Cents   int64  `json:"cents"`
}
