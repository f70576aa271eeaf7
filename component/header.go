package component

// A Header says whether a record is the row that names a table's columns.
type Header int

// What a record can be.
const (
	NoHeader Header = iota
	MatchingHeader
	// ForeignHeader has the expected names, but not as the parser's columns.
	ForeignHeader
)

// A HeadedParser reads a format that may have header rows.
type HeadedParser interface {
	Parser
	// Header also notes the order of the columns in source from here on.
	Header(source string, record []byte) Header
	// For returns the parser for the rows under source's latest header.
	For(source string) Parser
}

// Skips reports whether a record is no event: it is empty, or a header row.
func (b *Builder) Skips(record []byte) bool {
	return len(record) == 0 || b.headed != nil && b.isHeader(record)
}

func (b *Builder) isHeader(record []byte) bool {
	switch b.headed.Header(b.source, record) {
	case MatchingHeader:
		b.Report.Counter("header_rows").Add(1)
		return true
	case ForeignHeader:
		b.Report.Warn("a header row has other columns or another separator than the parser, so the rows under it do not parse",
			"source", b.source, "remedy", "make the parser's `columns`, `header` and `separator` fit the file")
	}
	return false
}
