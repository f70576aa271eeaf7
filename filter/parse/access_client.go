package parse

import (
	"bytes"

	"github.com/skidway/skidway/event"
)

var (
	forwardedField = event.NameOf("forwarded_for")

	addressByte = classOf(digitBytes + "abcdefABCDEF.:[]")
)

// addWho adds the fields that come before the time, and end at end:
//
//	[vhost] [forwarded-for] [client] [(forwarded-for)] ident user
func (l *accessLine) addWho(client span, end int) bool {
	if client.empty() || !at(l.text, end, ' ') {
		return false
	}
	var vhost span
	forwarded, next := l.proxyListAt(0)
	if forwarded.empty() {
		forwarded, next = l.proxyListAt(client.to + 1)
		if !forwarded.empty() && !at(l.text, client.to+1, '(') {
			vhost = client
		}
	}
	ident := l.word(client.to + 1)
	switch {
	case forwarded.empty():
	case at(l.text, forwarded.from-1, '('):
		ident = l.word(next)
	default:
		client, ident = l.firstAddress(forwarded), l.word(next)
	}
	if ident.to >= end {
		return false
	}
	// One more word before the ident is the client, after a virtual host or a list.
	if third := l.word(ident.to + 1); !l.isDash(ident) && third.to < end {
		if !l.isDash(third) || l.text[client.to-1] == ',' {
			return false
		}
		if forwarded.empty() || at(l.text, forwarded.from-1, '(') {
			vhost = client
		}
		client, ident = ident, third
	}
	l.addPresent(vhostField, vhost)
	l.addPresent(clientField, client)
	l.addPresent(forwardedField, forwarded)
	l.addPresent(identField, ident)
	l.addText(userField, span{ident.to + 1, end})
	l.forwarded = !forwarded.empty()
	return true
}

// proxyListAt returns what can only be a forwarded-for field: several addresses,
// or any in quotes or parentheses. It also returns where the next field starts.
func (l *accessLine) proxyListAt(i int) (list span, next int) {
	closing := " "
	switch {
	case at(l.text, i, '"'):
		i, closing = i+1, `" `
	case at(l.text, i, '(') && i > 0:
		i, closing = i+1, ") "
	}
	list, count := l.addressesAt(i)
	if !has(l.text, list.to, closing) || count == 0 || count == 1 && closing == " " {
		return span{}, 0
	}
	return list, list.to + len(closing)
}

// addressesAt reads the longest list of addresses with commas between them.
func (l *accessLine) addressesAt(i int) (list span, count int) {
	list = span{i, i}
	for {
		end := l.addressEnd(i)
		if end < 0 {
			return list, count
		}
		list.to, count = end, count+1
		if !at(l.text, end, ',') {
			return list, count
		}
		i = blanks.skip(l.text, end+1)
	}
}

// addressEnd reads an IP address with or without a port, or what a proxy writes
// for one that it does not know. It returns -1 if none is at i.
func (l *accessLine) addressEnd(i int) int {
	for _, word := range [...]string{"unknown", "localhost", "unix:", "-"} {
		if has(l.text, i, word) {
			return i + len(word)
		}
	}
	end := addressByte.skip(l.text, i)
	if end == i || bytes.Count(l.text[i:end], []byte(".")) != 3 && bytes.Count(l.text[i:end], []byte(":")) < 2 {
		return -1
	}
	return end
}

func (l *accessLine) firstAddress(list span) span {
	return span{list.from, until(l.text[:list.to], list.from, ',')}
}

// addTail adds what follows the known fields. nginx's usual format has the
// forwarded-for header there.
func (l *accessLine) addTail(i int) {
	if at(l.text, i, '"') && !l.forwarded {
		list, _ := l.addressesAt(i + 1)
		if at(l.text, list.to, '"') && (list.to+1 == len(l.text) || blanks[l.text[list.to+1]]) {
			l.addPresent(forwardedField, list)
			i = list.to + 1
		}
	}
	l.addExtra(l.rest(i))
}
