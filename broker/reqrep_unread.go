package broker

import (
	"sync"

	"github.com/skidway/skidway/broker/reqrep"
)

// maxUnread is how many bytes of replies may wait for all clients together.
const maxUnread = 4 * reqrep.MaxMessage

// unread counts the bytes of replies that wait to be written to each client.
type unread struct {
	mu       sync.Mutex
	byClient map[*requester]int
	total    int
}

func (u *unread) join(c *requester) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.byClient[c] = 0
}

func (u *unread) leave(c *requester) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.forget(c)
}

func (u *unread) forget(c *requester) {
	u.total -= u.byClient[c]
	delete(u.byClient, c)
}

// add changes a client's count. Past maxUnread it closes the client that has
// the most, so that those who read go on being served.
func (u *unread) add(c *requester, bytes int) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if _, joined := u.byClient[c]; joined {
		u.byClient[c] += bytes
		u.total += bytes
	}
	for u.total > maxUnread {
		worst := c
		for other, waiting := range u.byClient {
			if waiting > u.byClient[worst] {
				worst = other
			}
		}
		u.forget(worst)
		worst.report.Warn("closed the connection of a client that does not read its replies", "peer", worst.conn.Peer())
		worst.conn.Close()
	}
}
