//! Takes a type's name apart, for the numbers that a template keeps nowhere else.

/// `cute::tuple<cute::C<2>, int>` has the head `tuple` and two arguments.
#[derive(Clone, Copy)]
pub struct Spelling<'a>(pub &'a str);

impl<'a> Spelling<'a> {
    /// Without namespaces and classes.
    pub fn head(self) -> &'a str {
        let template = self.0.split('<').next().unwrap_or(self.0);
        template.rsplit("::").next().unwrap_or(template).trim()
    }

    pub fn arguments(self) -> Vec<Self> {
        let Some((_, inside)) = self.0.split_once('<') else { return Vec::new() };
        let mut arguments = Vec::new();
        let mut start = 0;
        let mut depth = 0;
        for (at, letter) in inside.char_indices() {
            match letter {
                '<' | '(' => depth += 1,
                '>' | ')' if depth > 0 => depth -= 1,
                ',' | '>' if depth == 0 => {
                    arguments.extend(Some(inside[start..at].trim()).filter(|text| !text.is_empty()).map(Self));
                    start = at + 1;
                }
                _ => {}
            }
        }
        arguments
    }

    /// `2`, `2UL` or `(unsigned long)2`.
    pub fn number(self) -> Option<i128> {
        self.0.rsplit(')').next()?.trim_end_matches(['u', 'U', 'l', 'L']).parse().ok()
    }
}
