package component

// A Header says whether a record is the row that names a table's columns.
type Header int

// What a record can be.
const (
	NoHeader Header = iota
	MatchingHeader
	// MisorderedHeader has the expected names in another order.
	MisorderedHeader
)

// A HeadedParser reads a format that may have header rows.
type HeadedParser interface {
	Parser
	Header(record []byte) Header
}

// Skips reports whether a record is no event: it is empty, or a header row.
func (b *Builder) Skips(record []byte) bool {
	return len(record) == 0 || b.headed != nil && b.isHeader(record)
}

func (b *Builder) isHeader(record []byte) bool {
	switch b.headed.Header(record) {
	case MatchingHeader:
		b.Report.Counter("header_rows").Add(1)
		return true
	case MisorderedHeader:
		b.Report.Warn("a header row has the columns in another order, so the rows under it get the wrong names",
			"remedy", "put the parser's `columns` in the file's order")
	}
	return false
}
