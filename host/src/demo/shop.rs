//! The demo's repository, and the edits that its agents make. It is in shell, so its tests run wherever git does.

pub const PRICES: &str = "shop/prices.sh";
pub const RECEIPT: &str = "shop/receipt.sh";
pub const TESTS: &str = "tests/prices.sh";

const FIRST_TESTS: &str = r#". shop/prices.sh

# expect WHAT WANTED GOT
expect() {
    [ "$2" = "$3" ] || { echo "FAILED $1: wanted $2, got $3"; exit 1; }
}

expect "a pear and a fig" 149 "$(total 99 50)"
"#;

pub const START: [(&str, &str); 4] = [
    ("README.md", "# Shop\n\nA very small shop.\n"),
    (
        PRICES,
        r#"# Prices, in cents.

total() {
    sum=0
    for cents in "$@"; do
        sum=$((sum + cents))
    done
    echo "$sum"
}
"#,
    ),
    (
        RECEIPT,
        r#". shop/prices.sh

receipt() {
    printf 'Item: %s\n' "$@"
    echo "Total: $(total "$@")"
}
"#,
    ),
    (TESTS, FIRST_TESTS),
];

/// With no code, everything is free.
pub const BROKEN: (u32, &str) = (0, ROUNDED_UP.1);
pub const ROUNDED_UP: (u32, &str) = (100, "(sum * percent + 99) / 100");
pub const ROUNDED_DOWN: (u32, &str) = (100, "sum * percent / 100");
/// Where `prices` puts the formula.
pub const FORMULA_LINE: u32 = 13;

/// The prices with discounts: the percentage to pay with no code, and the formula for the total.
pub fn prices((usual, formula): (u32, &str)) -> String {
    let discounted = format!(
        r#"    case "$CODE" in
        SPRING) percent=85 ;;
        STAFF) percent=70 ;;
        *) percent={usual} ;;
    esac
    echo $(({formula}))"#
    );
    START[1].1.replace(r#"    echo "$sum""#, &discounted)
}

pub fn more_tests() -> String {
    format!("{FIRST_TESTS}expect \"a discount is rounded down\" 84 \"$(CODE=SPRING; total 99)\"\n")
}

pub const NEW_RECEIPT: &str = r#". shop/prices.sh

receipt() {
    printf 'Item: %s\n' "$@"
    saved=$(($(CODE=; total "$@") - $(total "$@")))
    [ "$saved" = 0 ] || echo "Discount $CODE: -$saved"
    echo "Total: $(total "$@")"
}
"#;
