package redact

import (
	"bytes"
	"slices"
	"strings"
	"sync"
)

// programs lists the arguments by which well-known programs take a password,
// where the argument's name does not say so. In an entry:
//
//	-p    the next word is the password, or the rest of this one
//	-p=   only the rest of this word is
//	-u:   the password is what follows the last character, here a colon, in that value
//	:     the same, of any argument that is no flag
//	3     it is the third argument that is no flag, if that is the last
var programs = sync.OnceValue(func() map[string][]string {
	all := map[string][]string{}
	for names, arguments := range map[string]string{
		"curl":       "-u: --user: -U: --proxy-user: -b --cert:",
		"http https": "-a: --auth:",
		"mysql mysqldump mysqladmin mysqlimport mysqlsh mariadb mariadb-dump 7z 7za rar unrar":                          "-p=",
		"sshpass login mongo mongosh mongodump mongorestore mongoexport mongoimport cqlsh cypher-shell useradd usermod": "-p",
		"redis-cli valkey-cli": "-a",
		"ldapsearch ldapadd ldapmodify ldapdelete ldapwhoami ldappasswd":      "-w",
		"sqlcmd bcp osql isql zip unzip ipmitool mosquitto_pub mosquitto_sub": "-P", //nolint:misspell // It is the broker's name.
		"smbclient rpcclient":                   "-U% --user%",
		"snmpwalk snmpget snmpset snmpbulkwalk": "-c -A -X",
		"ssh-keygen":                            "-N -P",
		"openssl":                               "-k -K",
		"lftp":                                  "-u,",
		"etcdctl":                               "--user:",
		"sqlplus expdp impdp rman sqlldr":       "/",
		"htpasswd":                              "3",
		"add_user change_password authenticate_user": "2",
	} {
		for name := range strings.FieldsSeq(names) {
			all[name] = strings.Fields(arguments)
		}
	}
	return all
})

// A command reads the words of a command line in turn.
type command struct {
	arguments []string // of the program that was named last
	waiting   string   // the entry whose value the next word is
	operands  int
	expected  int // in how many words any program may take a password
}

// secretIn takes the next word, and returns where a password starts in it, or -1.
func (c *command) secretIn(word []byte) int {
	if entry := c.waiting; entry != "" {
		c.waiting = ""
		if !has(word, 0, "-") {
			return passwordStart(word, 0, entry)
		}
	}
	isFlag := has(word, 0, "-")
	if arguments, ok := programs()[string(bytes.TrimSuffix(word[bytes.LastIndexAny(word, `/\='"`)+1:], []byte(".exe")))]; ok && !isFlag {
		*c = command{arguments: arguments}
		return -1
	}
	if !isFlag {
		c.operands++
	}
	for _, entry := range c.arguments {
		switch name := strings.TrimRight(entry, "=:%,"); {
		case entry[0] != '-':
			if !isFlag && (entry == "/" && !has(word, 0, "/") || int(entry[0]-'0') == c.operands) {
				return passwordStart(word, 0, entry)
			}
		case !has(word, 0, name):
		case len(word) == len(name) && !strings.HasSuffix(entry, "="):
			c.waiting = entry
		case has(word, len(name), "="):
			return passwordStart(word, len(name)+1, entry)
		case len(word) > len(name) && len(name) == len("-p") && (strings.HasSuffix(entry, "=") || !isWord(word[1:])):
			return passwordStart(word, len(name), entry)
		}
	}
	return c.secretOfAny(word)
}

var (
	passwordFlags = wordSet(`-p -pw /p /rp /pw`)
	userFlags     = wordSet(`-u --user --username /u /user`)
)

// secretOfAny is secretIn for a program that is not known. It takes a word that
// looks like a password, after a usual flag for one or after the user's name.
func (c *command) secretOfAny(word []byte) int {
	start, expected := 0, c.expected
	name, _, joined := bytes.Cut(word, []byte(":"))
	c.expected = max(0, c.expected-1)
	switch {
	case passwordFlags(word), joined && userFlags(name):
		c.expected = 1
		return -1
	case userFlags(word):
		c.expected = 2
		return -1
	case joined && (passwordFlags(name) || expected == 2):
		start = len(name) + 1
	case expected != 1 || has(word, 0, "-"):
		return -1
	}
	if !looksLikePassword(word[start:min(len(word), start+lookAround)]) {
		return -1
	}
	return start
}

// passwordStart returns where the password is in the value at word[i:], or -1.
func passwordStart(word []byte, i int, entry string) int {
	if mark := entry[len(entry)-1]; strings.IndexByte(":%,/", mark) >= 0 {
		size := bytes.IndexByte(word[i:], mark)
		if size < 0 {
			return -1
		}
		if user := word[i : i+size]; i+size+1 < len(word) || !isUnwordlike(user) { // else a key stands in the user's place
			i += size + 1
		}
	}
	if isPlaceholder(word[i:]) || statusWords(word[i:]) || connectives(word[i:]) {
		return -1
	}
	return i
}

var (
	betweenWords = classOf(spaceChars + ",[(")
	endsCommand  = wordSet(`| || && ;`)
	readsSecret  = []string{"--password-stdin", "chpasswd", "sudo -S", "passwd --stdin", "--with-token", "kinit"}
)

// hasFlag reports whether a word of text starts with mark and a letter, or with two marks.
func hasFlag(text []byte, mark byte) bool {
	for i := indexByte(text, 0, mark); i >= 0; i = indexByte(text, i+1, mark) {
		if endsLogin.at(text, i-1) && i+1 < len(text) && (letter[text[i+1]] || text[i+1] == mark) {
			return true
		}
	}
	return false
}

var flagless = searchFor("sqlplus", "sqlldr", "expdp", "impdp", "rabbitmqctl")

// findCommands finds the passwords among the arguments of known programs, and
// those that echo pipes to one.
func findCommands(found []span, text []byte) []span {
	if bytes.IndexByte(text, ' ') < 0 && bytes.IndexByte(text, ',') < 0 ||
		!hasFlag(text, '-') && !hasFlag(text, '/') && bytes.IndexByte(text, '|') < 0 && flagless().next(text, 0) < 0 {
		return found
	}
	var c command
	var echoed span
	for i, afterEcho := 0, false; i < len(text); {
		start, end, next := shellWord(text, betweenWords.skip(text, i))
		word := text[start:end]
		if string(word) == "|" && echoed.end > 0 && pipesSecret(text[next:min(len(text), next+lookAround)]) {
			found = append(found, echoed)
		}
		if endsCommand(word) {
			c, echoed = command{}, span{}
		} else if at := c.secretIn(word); at >= 0 {
			found = append(found, span{start: start + at, end: end})
			if len(c.arguments) > 0 && c.arguments[0] == "-p" { // what follows may be another program's, as in sshpass -p x ssh -p 22
				c = command{}
			}
		}
		if afterEcho && !isPlaceholder(word) {
			echoed = span{start: start, end: end}
		}
		afterEcho = string(word) == "echo" || afterEcho && has(word, 0, "-")
		i = next
		if endsLine.at(text, i) && !has(text, i-1, `\`) {
			c = command{}
		}
	}
	return found
}

func pipesSecret(command []byte) bool {
	return slices.ContainsFunc(readsSecret, func(reader string) bool { return bytes.Contains(command, []byte(reader)) })
}

// shellWord returns the word at i, without the quotes around it, and where the
// next may start. A quoted text that is a command itself is entered.
func shellWord(text []byte, i int) (start, end, next int) {
	near := text[:min(len(text), i+lookAround)]
	if quote.at(text, i) {
		end = quotedEnd(near, i)
		if end < len(near) && !hasFlag(text[min(i+2, end):end], '-') && !bytes.Contains(text[i:end], []byte(" | ")) {
			return i + 1, end, end + 1
		}
		return i, i, i + 1
	}
	for end = i; end < len(text) && !space[text[end]]; end++ {
		switch {
		case !quote[text[end]]:
		case endsPhrase(text, end):
			return i, end, end + 1
		case text[end-1] == '=' || has(text, end+1, ":"): // cmd="curl ...", "cmd":"curl ..."
			if !has(text, i, "-") {
				return i, end, end + 1
			}
			fallthrough
		case end < len(near):
			if closing := quotedEnd(near, min(end, len(near)-1)); closing < len(near) && closing > end {
				end = closing
			}
		}
	}
	return i, end, max(end, i+1)
}
