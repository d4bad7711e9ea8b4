//! The frame of every page that spectax writes. A page loads nothing, and runs no script but its own.

use maud::{DOCTYPE, Markup, PreEscaped, html};

const STYLE: &str = include_str!("page.css");

pub(in crate::output) struct Document<'a> {
    pub title: &'a str,
    /// Rules to add to the common style sheet.
    pub style: Markup,
    pub body: Markup,
    /// What the footer says before the version.
    pub footnote: Markup,
    pub script: Option<&'static str>,
}

impl Document<'_> {
    pub fn render(self) -> String {
        let scripts = if self.script.is_some() { " script-src 'unsafe-inline';" } else { "" };
        let policy = format!("default-src 'none'; style-src 'unsafe-inline';{scripts} img-src data:");
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta http-equiv="Content-Security-Policy" content=(policy);
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    link rel="icon" href="data:,";
                    title { (self.title) " \u{b7} spectax" }
                    style { (PreEscaped(STYLE)) (self.style) }
                }
                body {
                    (self.body)
                    footer { (self.footnote) "Written by spectax " (env!("CARGO_PKG_VERSION")) "." }
                    @if let Some(script) = self.script { script { (PreEscaped(script)) } }
                }
            }
        };
        page.into_string() + "\n"
    }
}
