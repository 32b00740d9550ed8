module github.com/pace/pace

go 1.26.0
