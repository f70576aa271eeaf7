package parse

import (
	"fmt"
	"testing"
	"time"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/testkit"
)

func TestCSVKnowsItsHeaderRow(t *testing.T) {
	const columns = `columns = ["@timestamp", "user_name", "", "amount"]`
	for options, rows := range map[string]map[string]component.Header{
		columns: {
			"timestamp,user_name,x,amount":                component.MatchingHeader,
			"\uFEFF" + `"Date", "User Name" ,col3,AMOUNT`: component.MatchingHeader,
			"amount,timestamp,x,user_name":                component.MatchingHeader,
			"amount,user_name,x,time":                     component.ForeignHeader,
			"time;user_name;x;amount":                     component.ForeignHeader,
			"2026-03-04 09:10:11,user_name,x,amount":      component.NoHeader,
			"soon,user_name,x,none":                       component.NoHeader,
			"time,user_name,x":                            component.NoHeader,
			"time,user_name,x,amount,more":                component.ForeignHeader,
			",,,":                                         component.NoHeader,
		},
		columns + "\nheader = ['When', 'Who', '', 'Total (EUR)']": {
			"When,Who,Shop,Total (EUR)": component.MatchingHeader,
			"When,Who,Shop,12":          component.NoHeader,
		},
		`columns = ["@timestamp", ""]`: {"soon,text": component.NoHeader},
	} {
		list := firstOf{jsonObject{}, parserOf(t, "csv", options)}
		p := &headed{firstOf: list, usual: list}
		for row, want := range rows {
			text := []byte(row)
			if got := p.Header("", text); got != want {
				t.Errorf("%s: %q is %d, want %d", options, row, got, want)
			}
			if n := testing.AllocsPerRun(10, func() { p.Header("", text) }); n > 0 && want == component.NoHeader {
				t.Errorf("%q took %v allocations", row, n)
			}
		}
	}
}

func headedCSV(t testing.TB) component.HeadedParser {
	p, err := libraryOf(t, "p = { type = 'csv', columns = ['@timestamp', 'user', 'amount'] }").Get([]string{"p"}, time.UTC)
	testkit.Must(t, err)
	return p.(component.HeadedParser)
}

func TestEachSourceIsReadByItsOwnHeader(t *testing.T) {
	p := headedCSV(t)
	p.Header("a", []byte("amount,User,when"))
	p.Header("doubtful", []byte("amount,user,user"))
	for i := range 3 * mostSources { // a source in use outlasts any number of others
		p.Header(fmt.Sprint(i), []byte("user,amount,time"))
		p.For("a")
		p.For("doubtful")
	}
	examples{"7,jo,2026-03-04 09:10:11", `{"amount":"7","user":"jo","@timestamp":"2026-03-04T09:10:11Z"}`}.check(t, p.For("a"))
	examples{"7,jo,al", fails}.check(t, p.For("doubtful"))
	p.Header("a", []byte("time,user,amount"))
	for _, source := range []string{"a", "b"} {
		examples{"2026-03-04 09:10:11,jo,7", `{` + march4 + `"user":"jo","amount":"7"}`}.check(t, p.For(source))
	}
}

func TestRaggedRowsAreReadByTheirHeader(t *testing.T) {
	for header, c := range map[string]struct {
		kind component.Header
		rows examples
	}{
		"b,a,c":   {component.MatchingHeader, examples{"1,,3", `{"b":"1","c":"3"}`, "1,2", `{"b":"1","a":"2"}`}},
		"a,b,c,d": {component.MatchingHeader, examples{"1,2,3,4", `{"a":"1","b":"2","c":"3","column4":"4"}`}},
		"A,B":     {component.MatchingHeader, examples{"1,2", `{"a":"1","b":"2"}`}},
		"b,a,c,d": {component.MatchingHeader, examples{"1,2,3,4", `{"b":"1","a":"2","c":"3","column4":"4"}`, "1,2,3", `{"b":"1","a":"2","c":"3"}`}},
		"d,a,b,c": {component.ForeignHeader, examples{"1,2,3,4", fails}},
		"a,c":     {component.ForeignHeader, examples{"1,3", fails, "1,3,5", fails}},
		"a;b;c":   {component.ForeignHeader, examples{"1;2;3", fails}},
		"b,a,a":   {component.ForeignHeader, examples{"1,2,3", fails}},
	} {
		parser, err := libraryOf(t, "p = { type = 'csv', columns = ['a', 'b', 'c'], ragged = true, skip_empty = true }").Get([]string{"p"}, time.UTC)
		testkit.Must(t, err)
		p := parser.(component.HeadedParser)
		if kind := p.Header("file", []byte(header)); kind != c.kind {
			t.Errorf("%s is a header of kind %d, want %d", header, kind, c.kind)
		}
		c.rows.check(t, p.For("file"))
		examples{"1,2", `{"a":"1","b":"2"}`}.check(t, p.For("another"))

		p.Header("file", []byte("b,a,c"))
		p.Header("file", []byte("b,a and more,c,text")) // a row that looks like a foreign header
		examples{"1,2,3", `{"b":"1","a":"2","c":"3"}`}.check(t, p.For("file"))
		p.Header("file", []byte("a,x,c")) // a foreign header in another order than the last
		examples{"1,2,3", fails}.check(t, p.For("file"))
	}
}

func TestRowsUnderAForeignHeaderFillNoWrongField(t *testing.T) {
	for header, want := range map[string]string{
		"c,a,x":   fails,
		"x,a,b":   fails,
		"x,a,b,c": fails,
		"a,x,c":   `{"a":"1","b":"2","c":"3"}`, // one column has another title
	} {
		parser, err := libraryOf(t, "p = { type = 'csv', columns = ['a', 'b', 'c'] }").Get([]string{"p"}, time.UTC)
		testkit.Must(t, err)
		p := parser.(component.HeadedParser)
		if kind := p.Header("file", []byte(header)); kind != component.ForeignHeader {
			t.Errorf("%s is a header of kind %d", header, kind)
		}
		examples{"1,2,3", want}.check(t, p.For("file"))
		p.Header("file", []byte("a,b,c"))
		examples{"1,2,3", `{"a":"1","b":"2","c":"3"}`}.check(t, p.For("file"))
	}
}

func TestTitlesWithinACellMakeNoHeader(t *testing.T) {
	for separator, row := range map[string]string{",": `x,y,"missing: d, a, b"`, ";": "x;y;missing: d, a, b"} {
		parser, err := libraryOf(t, "p = { type = 'csv', columns = ['a', 'b', 'c'], ragged = true, separator = '"+separator+"' }").Get([]string{"p"}, time.UTC)
		testkit.Must(t, err)
		p := parser.(component.HeadedParser)
		if p.Header("file", []byte(row)) == component.ForeignHeader {
			t.Errorf("%s is taken for a header", row)
		}
		examples{"1" + separator + "2", `{"a":"1","b":"2"}`}.check(t, p.For("file"))
	}
}

func FuzzCSVHeader(f *testing.F) {
	f.Add("amount,user,time", "1,2,3")
	p := headedCSV(f)
	f.Fuzz(func(t *testing.T, header, row string) {
		p.Header(header, []byte(header))
		result(t, p.For(header), row)
	})
}
