package parse

import (
	"testing"

	"github.com/skidway/skidway/nodes/component"
)

func TestCSVKnowsItsHeaderRow(t *testing.T) {
	const columns = `columns = ["@timestamp", "user_name", "", "amount"]`
	for options, rows := range map[string]map[string]component.Header{
		columns: {
			"timestamp,user_name,x,amount":                component.MatchingHeader,
			"\uFEFF" + `"Date", "User Name" ,col3,AMOUNT`: component.MatchingHeader,
			"time,amount,x,user_name":                     component.MisorderedHeader,
			"amount,user_name,x,time":                     component.MisorderedHeader,
			"2026-03-04 09:10:11,user_name,x,amount":      component.NoHeader,
			"soon,user_name,x,none":                       component.NoHeader,
			"time,user_name,x":                            component.NoHeader,
			"time,user_name,x,amount,more":                component.NoHeader,
			",,,":                                         component.NoHeader,
		},
		columns + "\nheader = ['When', 'Who', '', 'Total (EUR)']": {
			"When,Who,Shop,Total (EUR)": component.MatchingHeader,
			"When,Who,Shop,12":          component.NoHeader,
		},
		`columns = ["@timestamp", ""]`: {"soon,text": component.NoHeader},
	} {
		p := firstOf{jsonObject{}, parserOf(t, "csv", options)}
		for row, want := range rows {
			text := []byte(row)
			if got := p.Header(text); got != want {
				t.Errorf("%s: %q is %d, want %d", options, row, got, want)
			}
			if n := testing.AllocsPerRun(10, func() { p.Header(text) }); n > 0 {
				t.Errorf("%q took %v allocations", row, n)
			}
		}
	}
}
