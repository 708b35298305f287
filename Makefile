# The usual jobs. Each installs what it lacks (scripts/setup.sh); CMake does the building.

PREFIX ?= /usr/local

.PHONY: all demo test test-gpu bench lint format fuzz install clean

all:
	@scripts/build.sh build

demo: all
	@build/demo/run

test: all
	@scripts/build.sh build-sanitize -DCUSHION_SANITIZE=ON
	@scripts/test.sh --label-exclude gpu build build-sanitize

test-gpu: all
	@scripts/test.sh --label-regex gpu build

bench: all
	@bench/run

# FILES narrows these two; by default they take every file. clang-tidy reads generated headers.
lint: $(if $(FILES),,all)
	@scripts/lint.sh $(FILES)

format:
	@scripts/lint.sh --format $(FILES)

# FUZZERS narrows it to some of tests/fuzz; FUZZ_SECONDS is the time for each.
fuzz:
	@scripts/fuzz.sh $(FUZZERS)

install: all
	@cmake --install build --prefix $(PREFIX)

clean:
	rm -rf build build-sanitize build-fuzz
