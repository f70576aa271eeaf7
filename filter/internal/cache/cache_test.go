package cache

import "testing"

func TestAKeyInUseOutlastsTheOthers(t *testing.T) {
	c := Cache[int]{Size: 2}
	for i, key := range []string{"used", "idle", "deleted", "a", "b", "c"} {
		c.Put([]byte(key), i+1)
		c.Get([]byte("used"))
		c.Delete([]byte("deleted"))
	}
	for key, want := range map[string]int{"used": 1, "idle": 0, "deleted": 0, "c": 6} {
		if got, known := c.Get([]byte(key)); got != want || known != (want > 0) {
			t.Errorf("%s is %d, %v; want %d", key, got, known, want)
		}
	}
}
