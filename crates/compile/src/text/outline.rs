//! Where a file's braces, declarations and statements lie. Macros can hide any of them, so whatever is put at such a
//! place is for the compiler to accept or refuse.

use std::ops::Range;

use crate::text::tokens::{Token, tokens};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum BraceKind {
    /// Also `extern "C"`.
    Namespace,
    Class,
    /// It holds statements.
    Block,
    Initializer,
}

/// Indices are into the outline's tokens.
#[derive(Clone, Debug)]
pub(crate) struct Brace {
    pub kind: BraceKind,
    pub open: usize,
    pub close: usize,
}

/// One at namespace scope.
#[derive(Clone, Debug)]
pub(crate) struct Declaration {
    pub tokens: Range<usize>,
}

pub(crate) struct Outline<'a> {
    pub tokens: Vec<Token<'a>>,
    /// In the order that they open.
    pub braces: Vec<Brace>,
}

/// A place where a statement may be put without changing what the others mean.
#[derive(Clone, Debug)]
pub(crate) struct Gap {
    /// Where it is in the text. There are several where an `#if` may leave some out.
    pub offsets: Vec<usize>,
    /// The token that follows.
    pub next: usize,
    /// The opening of the block that it is in.
    pub block: usize,
}

impl<'a> Outline<'a> {
    pub fn of(text: &'a str) -> Self {
        let mut outline = Self { tokens: tokens(text), braces: Vec::new() };
        // For each open brace, its index and whether a `;` has come since.
        let mut open: Vec<(usize, bool)> = Vec::new();
        for at in 0..outline.tokens.len() {
            match outline.tokens[at].text {
                "{" => {
                    open.push((outline.braces.len(), false));
                    outline.braces.push(Brace {
                        kind: BraceKind::Namespace,
                        open: at,
                        close: outline.tokens.len() - 1,
                    });
                }
                ";" => open.iter_mut().rev().take_while(|brace| !brace.1).for_each(|brace| brace.1 = true),
                "}" if let Some((index, has_statements)) = open.pop() => {
                    let start = outline.braces[index].open;
                    outline.braces[index].close = at;
                    outline.braces[index].kind =
                        outline.kind_of(start, has_statements || outline.is_empty_block(start, at));
                }
                _ => {}
            }
        }
        outline
    }

    /// As against the `{}` of `Type{}`, after which an expression goes on.
    fn is_empty_block(&self, open: usize, close: usize) -> bool {
        let ends_heading =
            |token: &Token| matches!(token.text, ")" | ";" | "{" | "}" | ":" | "else" | "const" | "noexcept");
        let starts_statement = |at: usize| self.tokens[at].text.starts_with(|c: char| c.is_alphabetic() || c == '_');
        open + 1 == close
            && (self.tokens[..open].last().is_none_or(ends_heading)
                || self.next_code(close).is_none_or(starts_statement))
    }

    fn kind_of(&self, open: usize, may_be_block: bool) -> BraceKind {
        let before = self.tokens[..open].iter().rev().filter(|token| !token.is_directive).map(|token| token.text);
        // From the last to the first.
        let head: Vec<&str> = before.take_while(|text| !matches!(*text, ";" | "{" | "}")).collect();
        let last = head.first().copied().unwrap_or(";");
        let introduces_class = |at: usize| {
            matches!(head[at], "struct" | "class" | "union" | "enum")
                && !matches!(head.get(at + 1), Some(&("<" | "," | "(")))
        };
        if head.contains(&"namespace") || (last.starts_with('"') && head.contains(&"extern")) {
            BraceKind::Namespace
        } else if matches!(last, "=" | "," | "(" | "return") {
            BraceKind::Initializer
        } else if !matches!(last, ")" | "const" | "noexcept") && (0..head.len()).any(introduces_class) {
            BraceKind::Class
        } else if may_be_block {
            BraceKind::Block
        } else {
            BraceKind::Initializer
        }
    }

    pub fn brace_at(&self, open: usize) -> Option<&Brace> {
        Some(&self.braces[self.braces.binary_search_by_key(&open, |brace| brace.open).ok()?])
    }

    pub fn braces_in(&self, tokens: &Range<usize>) -> impl Iterator<Item = &Brace> {
        let first = self.braces.partition_point(|brace| brace.open < tokens.start);
        self.braces[first..].iter().take_while(move |brace| brace.open < tokens.end)
    }

    fn next_code(&self, after: usize) -> Option<usize> {
        (after + 1..self.tokens.len()).find(|&at| !self.tokens[at].is_directive)
    }

    pub fn declarations(&self) -> Vec<Declaration> {
        let mut declarations = Vec::new();
        let mut start = None;
        let mut at = 0;
        while let Some(token) = self.tokens.get(at) {
            let brace = self.brace_at(at);
            if token.text == "}" || brace.is_some_and(|brace| brace.kind == BraceKind::Namespace) {
                start = None;
            } else if !token.is_directive {
                let first = *start.get_or_insert(at);
                at = brace.map_or(at, |brace| brace.close);
                // A lambda's body or a member's initializer is followed by more.
                let goes_on = || self.next_code(at).is_some_and(|next| ";,)({".contains(self.tokens[next].text));
                if token.text == ";" || (brace.is_some_and(|brace| brace.kind == BraceKind::Block) && !goes_on()) {
                    declarations.push(Declaration { tokens: first..at + 1 });
                    start = None;
                }
            }
            at += 1;
        }
        declarations
    }

    /// In the order of the text.
    pub fn gaps(&self) -> Vec<Gap> {
        let mut gaps = Vec::new();
        for block in self.braces.iter().filter(|brace| brace.kind == BraceKind::Block) {
            gaps.extend(self.gap_after(block.open, block));
            let mut n_parentheses = 0;
            let mut is_in_label = false;
            let mut at = block.open + 1;
            while at < block.close {
                match self.tokens[at].text {
                    "(" => n_parentheses += 1,
                    ")" => n_parentheses -= 1,
                    "case" | "default" => is_in_label = true,
                    ";" if n_parentheses == 0 => gaps.extend(self.gap_after(at, block)),
                    ":" if std::mem::take(&mut is_in_label) => gaps.extend(self.gap_after(at, block)),
                    _ => {}
                }
                at = self.brace_at(at).map_or(at, |inner| inner.close) + 1;
            }
        }
        gaps.sort_by_key(|gap| gap.next);
        gaps
    }

    fn gap_after(&self, boundary: usize, block: &Brace) -> Option<Gap> {
        let next = self.next_code(boundary).filter(|&next| self.tokens[next].text != "else")?;
        let directives = self.tokens[boundary + 1..next].iter();
        let branches = directives.filter(|token| matches!(token.directive_name(), Some("else" | "elif" | "endif")));
        let offsets = [self.tokens[boundary].end()].into_iter().chain(branches.map(Token::end)).collect();
        Some(Gap { offsets, next, block: block.open })
    }

    /// The gaps in which names mean what they do on a line. `gaps` are all of the file's.
    pub fn gaps_for<'g>(&self, gaps: &'g [Gap], line: u32) -> Vec<&'g Gap> {
        let first = self.tokens.partition_point(|token| token.line < line);
        let (earlier, later) = gaps.split_at(gaps.partition_point(|gap| gap.next <= first));
        let is_around = |gap: &&Gap| self.brace_at(gap.block).is_some_and(|block| block.close >= first);
        let mut around = earlier.iter().rev().filter(is_around);
        let mut found: Vec<&Gap> = around.next().into_iter().collect();
        // The end of a function may follow a `return`, and the compiler drops what cannot be reached.
        let jumps = |gap: &&Gap| matches!(self.tokens[gap.next].text, "return" | "break" | "continue");
        found.extend(around.next().filter(jumps).filter(|gap| gap.block == found[0].block));
        found.extend(later.iter().take_while(|gap| self.tokens[gap.next].line == line));
        if found.is_empty() {
            // The line is in a function's heading.
            found.extend(later.first());
        }
        found
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = "namespace app { template <class T> struct Box {
        int get() const { return 1; } };
        int table[] = { 1,
            2 };
        void run(int n) { /* ; { */
            for (int i = 0; i < n; i++)
                if (n) step(\";}\"); else
                    stop();
        #if A
            one();
        #endif
            two();
        } }";

    fn before_gaps(line: u32) -> Vec<&'static str> {
        let outline = Outline::of(TEXT);
        let gaps = outline.gaps();
        let offsets = outline.gaps_for(&gaps, line).into_iter().flat_map(|gap| gap.offsets.clone());
        offsets.map(|offset| TEXT[..offset].split_whitespace().last().unwrap()).collect()
    }

    #[test]
    fn a_line_has_the_gap_before_its_statement() {
        assert_eq!(before_gaps(2), ["{", "1;"]);
        assert_eq!([6, 7, 8].map(before_gaps), [["{"]; 3]);
        assert_eq!(before_gaps(12), ["one();", "#endif"]);
    }

    #[test]
    fn empty_braces_in_an_expression_hold_no_statements() {
        let outline = Outline::of("auto f() -> void {} void g() { h(Int<2>{}, {Tag{}}); int n{}; if (n) {} }");
        let is_block: Vec<bool> = outline.braces.iter().map(|brace| brace.kind == BraceKind::Block).collect();
        assert_eq!(is_block, [true, true, false, false, false, false, true]);
    }

    #[test]
    fn declarations_are_those_of_namespaces() {
        let outline = Outline::of(TEXT);
        let lines = |Declaration { tokens }| (outline.tokens[tokens.start].line, outline.tokens[tokens.end - 1].line);
        assert_eq!(outline.declarations().into_iter().map(lines).collect::<Vec<_>>(), [(1, 2), (3, 4), (5, 13)]);
    }
}
