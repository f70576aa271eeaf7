package tail

import "errors"

// Check makes the input a component.Stateful.
func (in *input) Check() error {
	if in.options.Follow {
		return nil
	}
	var errs []error
	for _, p := range in.options.Paths {
		errs = append(errs, p.checkLiteral())
	}
	return errors.Join(errs...)
}
