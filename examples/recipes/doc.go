// Package recipes runs the code of docs/recipes.md, as examples.
package recipes
