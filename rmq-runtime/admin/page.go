package admin

import "github.com/reliable-message/rmq/rmq-api/shared/slice"

// Page is one page of a list. An empty NextCursor ends the list; an empty page does not.
type Page[T any] struct {
	Items      []T    `json:"items"`
	NextCursor string `json:"next_cursor"`
}

// PageReply is a reply that holds one page of a list.
type PageReply[Item any] interface {
	GetItems() []Item
	GetNextCursor() string
}

// DecodePage converts a reply, given the converter of its items.
func DecodePage[Item, View any](reply PageReply[Item], decode func(Item) View) Page[View] {
	return Page[View]{Items: slice.Map(reply.GetItems(), decode), NextCursor: reply.GetNextCursor()}
}

func orEmpty(list []string) []string { return append([]string{}, list...) }
