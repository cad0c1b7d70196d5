// Package planted shows that the checks of the simulation and the drills can fail. It lists bugs of
// kinds that other cluster managers have had, each as a small change to today's source. "make planted"
// builds a plyard with each, by go build -overlay, and requires that a check catches it. The product
// has no switch for any of them. The package has only tests, and is not API.
package planted
