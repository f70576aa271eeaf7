package main

import (
	"cmp"
	"slices"
)

// A result is the figures of a run, by name.
type result map[string]float64

// mediansOf runs a job on each item in turn, again and again, so that a change in the
// machine's speed falls on all alike.
func mediansOf[T any](items []T, job func(T) result) []result {
	all := make([][]result, len(items))
	for range *runs {
		for i, item := range items {
			all[i] = append(all[i], job(item))
		}
	}
	results := make([]result, len(items))
	for i := range results {
		results[i] = medianOf(all[i])
	}
	return results
}

// medians is mediansOf for a job that is compared with no other.
func medians(job func() result) result {
	return mediansOf([]int{0}, func(int) result { return job() })[0]
}

func medianOf(results []result) result {
	middle := result{}
	for name := range results[0] {
		slices.SortFunc(results, func(a, b result) int { return cmp.Compare(a[name], b[name]) })
		middle[name] = results[len(results)/2][name]
	}
	return middle
}
