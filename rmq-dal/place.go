package dal

import (
	"cmp"
)

// Place is a queue or a topic.
type Place struct {
	Kind Kind
	Name string
}

// Place returns where m is counted: in its queue, or in its topic if it has none.
func (m *Message) Place() Place {
	if m.Queue == "" {
		return Place{KindTopic, m.Topic}
	}
	return Place{KindQueue, m.Queue}
}

// key is how tables name a place.
func (p Place) key() string { return partitionOf(p.Kind, p.Name) }

// comparePlaces gives the order in which transactions lock the rows of places.
func comparePlaces(a, b Place) int {
	return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
}
