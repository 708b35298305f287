# The usual jobs. Each installs what it lacks (scripts/setup.sh); CMake does the building.

export PREFIX ?= /usr/local

.PHONY: all demo test test-gpu test-threads test-install bench lint format fuzz install package clean

all:
	@scripts/build.sh build

demo:
	@TARGET=demo scripts/build.sh build
	@build/demo/run

test: all
	@scripts/setup.sh test
	@scripts/build.sh build-sanitize -DCUSHION_SANITIZE=ON
	@scripts/test.sh --label-exclude gpu build build-sanitize

test-gpu: all
	@scripts/test.sh --label-regex gpu build

# ThreadSanitizer needs a build of its own.
test-threads:
	@tests/stress/threads.sh

# It builds a clone twice over, so it is not a part of `make test`.
test-install:
	@tests/install/from-clone.sh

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

# DESTDIR stages it.
install:
	@scripts/install.sh "$$PREFIX"

# The release: the only build that can set a real card's clocks, so it has a folder of its own.
package:
	@scripts/setup.sh package
	@TARGET=installable scripts/build.sh build-package -DCUSHION_CARD_CONTROL=ON
	@cd build-package && cpack

clean:
	rm -rf build build-sanitize build-threads build-fuzz build-package
