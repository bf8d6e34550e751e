package admin

// Page is one page of a list. An empty NextCursor ends the list; an empty page does not.
type Page[T any] struct {
	Items      []T    `json:"items"`
	NextCursor string `json:"next_cursor"`
}

// DecodePage converts a reply's items and cursor.
func DecodePage[From, To any](items []From, nextCursor string, decode func(From) To) Page[To] {
	return Page[To]{Items: DecodeList(items, decode), NextCursor: nextCursor}
}

// DecodeList converts each item. The result is never nil, so that JSON shows [].
func DecodeList[From, To any](items []From, decode func(From) To) []To {
	out := make([]To, len(items))
	for i, item := range items {
		out[i] = decode(item)
	}
	return out
}

func orEmpty(list []string) []string { return append([]string{}, list...) }
