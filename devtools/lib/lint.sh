# shellcheck shell=bash
# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

# The linters. Each takes files, and by default checks all of its kind.

LINTERS=(licence clang-format shellcheck flake8 mypy doxygen sphinx clang-tidy)
LINT_PACKAGES=(clang clang-format clang-tidy shellcheck flake8 mypy doxygen python3-sphinx)

# project_files PATTERN...: also in a copy that is not a git checkout.
project_files() {
	local pattern names=(-false)

	for pattern; do
		names+=(-o -name "$pattern")
	done
	find . -type d \( -name .git -o -exec test -e '{}/meson-private' \; \) -prune -o \
		-type f \( "${names[@]}" \) -printf '%P\n' | sort
}

# given_or PATTERN...: the files on the command line, or else those that match.
given_or() {
	if ((${#FILES[@]} > 0)); then
		printf '%s\n' "${FILES[@]}"
	else
		project_files "$@"
	fi
}

lint_licence() {
	local file status=0

	while read -r file; do
		if [[ -s $file && $(head -n 3 "$file") != *'SPDX-License-Identifier: BSD-3-Clause'* ]]; then
			echo "$file: no SPDX-License-Identifier line"
			status=1
		fi
	done < <(given_or '*.[ch]' '*.py' '*.sh' '*.rst' meson.build)
	return "$status"
}

lint_clang_format() {
	given_or '*.[ch]' | xargs -r clang-format --dry-run -Werror
}

lint_shellcheck() {
	given_or '*.sh' run | xargs -r shellcheck -x
}

lint_flake8() {
	given_or '*.py' | xargs -r "$PYTHON" -m flake8
}

# Test functions need no annotations; the harness and the tools do.
lint_mypy() {
	given_or '*.py' | awk '!/^tests\// || /^tests\/harness\//' |
		xargs -r "$PYTHON" -m mypy --strict --cache-dir "$CACHE/mypy"
}

# Everything in the public header has a description.
lint_doxygen() {
	local output status=0

	output=$(mktemp -d)
	printf '%s\n' '@INCLUDE = Doxyfile' "OUTPUT_DIRECTORY = \"$output\"" 'GENERATE_XML = YES' \
		'WARN_AS_ERROR = FAIL_ON_WARNINGS' | (cd doc && doxygen -) &&
		"$PYTHON" devtools/lib/check_reference.py "$output/xml" || status=$?
	rm -rf "$output"
	return "$status"
}

lint_sphinx() {
	local output status=0

	output=$(mktemp -d)
	"$PYTHON" -m sphinx -q -W --keep-going -b html doc "$output" || status=$?
	rm -rf "$output"
	return "$status"
}

# Also the check that clang compiles everything without a warning.
lint_clang_tidy() {
	# shellcheck disable=SC2034 # build.sh reads it
	BUILD_TARGETS=(build.ninja)
	build_project test
	# A file that several targets compile is checked once.
	"$PYTHON" "$ROOT/devtools/lib/tidy_database.py" "$EFA_BUILD_DIR" "$EFA_BUILD_DIR/tidy" |
		grep -xFf <(given_or '*.c' | xargs realpath) |
		xargs -r -P "$(nproc)" -n 1 clang-tidy --quiet -p "$EFA_BUILD_DIR/tidy" 2>&1 |
		sed '/^[0-9]* warnings\? generated\.$/d'
}

# lint [LINTER [FILE...]]
lint() {
	local linter chosen=("${LINTERS[@]}")

	FILES=()
	if (($# > 0)); then
		[[ " ${LINTERS[*]} " == *" $1 "* ]] || die "no linter '$1'; there are: ${LINTERS[*]}"
		chosen=("$1")
		(($# == 1)) || mapfile -t FILES < <(realpath --relative-to "$ROOT" "${@:2}")
	fi
	need_test_tools
	need_packages "${LINT_PACKAGES[@]}"
	cd "$ROOT" || exit
	for linter in "${chosen[@]}"; do
		check "$linter" "lint_${linter//-/_}"
	done
}
