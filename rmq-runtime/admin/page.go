package admin

import "github.com/reliable-message/rmq/rmq-api/shared/slice"

// Page is one page of a list. An empty NextCursor ends the list; an empty page does not.
type Page[T any] struct {
	Items      []T    `json:"items"`
	NextCursor string `json:"next_cursor"`
}

// DecodePage converts a reply's items and cursor.
func DecodePage[From, To any](items []From, nextCursor string, decode func(From) To) Page[To] {
	return Page[To]{Items: slice.Map(items, decode), NextCursor: nextCursor}
}

func orEmpty(list []string) []string { return append([]string{}, list...) }
