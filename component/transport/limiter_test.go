package transport

import (
	"context"
	"errors"
	"testing"
)

func TestAReservationThatGivesUpWaitingIsGrantedNothingLater(t *testing.T) {
	m := NewMemoryLimiter(10)
	first, overdrawn, late := m.Reserve(func() {}), m.Reserve(func() {}), m.Reserve(func() {})
	if !first.TryGrow(10) || !overdrawn.TryGrow(5) || late.TryGrow(1) {
		t.Fatal("exactly one reservation may go past the limit")
	}
	ctx, cancel := context.WithCancel(t.Context())
	if err := late.Grow(ctx, 1, cancel); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	late.Release(0)
	first.Release(0)
	overdrawn.Release(0)
	if m.Used() != 0 {
		t.Errorf("%d is still held", m.Used())
	}
}
