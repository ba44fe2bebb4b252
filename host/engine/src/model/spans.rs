//! Sets of byte positions in a text.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// In order, with none empty and no two touching.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Spans(Vec<(usize, usize)>);

impl FromIterator<Range<usize>> for Spans {
    fn from_iter<I: IntoIterator<Item = Range<usize>>>(spans: I) -> Self {
        let mut spans: Vec<_> =
            spans.into_iter().filter(|span| !span.is_empty()).map(|span| (span.start, span.end)).collect();
        spans.sort_unstable();
        spans.dedup_by(|later, earlier| {
            let touches = later.0 <= earlier.1;
            if touches {
                earlier.1 = earlier.1.max(later.1);
            }
            touches
        });
        Self(spans)
    }
}

impl From<Range<usize>> for Spans {
    fn from(span: Range<usize>) -> Self {
        std::iter::once(span).collect()
    }
}

impl Spans {
    pub fn iter(&self) -> impl Iterator<Item = Range<usize>> {
        self.0.iter().map(|(start, end)| *start..*end)
    }

    pub fn start(&self) -> Option<usize> {
        self.0.first().map(|(start, _)| *start)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn bytes(&self) -> usize {
        self.iter().map(|span| span.len()).sum()
    }

    /// Those that end after `position`.
    fn after(&self, position: usize) -> &[(usize, usize)] {
        &self.0[self.0.partition_point(|(_, end)| *end <= position)..]
    }

    pub fn covers(&self, span: &Range<usize>) -> bool {
        let first = self.after(span.start).first();
        span.is_empty() || first.is_some_and(|(start, end)| *start <= span.start && span.end <= *end)
    }

    #[must_use]
    pub fn with(&self, other: &Self) -> Self {
        self.iter().chain(other.iter()).collect()
    }

    #[must_use]
    pub fn without(&self, other: &Self) -> Self {
        let mut left = vec![];
        for mut span in self.iter() {
            for (start, end) in other.after(span.start).iter().take_while(|(start, _)| *start < span.end) {
                left.push(span.start..*start);
                span.start = *end;
            }
            left.push(span);
        }
        left.into_iter().collect()
    }
}
