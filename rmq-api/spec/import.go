package spec

// ImportEffect is what an import did with one message.
type ImportEffect string

// The effects of an import.
const (
	ImportNew     ImportEffect = "new"
	ImportUpdated ImportEffect = "updated" // the source has confirmed it, or given up on it, since an earlier import
	ImportPresent ImportEffect = "present" // it was imported before, and may have been purged since
)
