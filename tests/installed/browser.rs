//! The report, as headless Chromium renders it.

use crate::harness::Project;

/// Runs in a copy of the page that allows it, and leaves its findings as the title.
const PROBE: &str = r#"<script>
const boxes = [...document.querySelectorAll(".node rect")]
  .map(node => node.getBoundingClientRect());
const overlap = (a, b) =>
  a !== b && a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
const labels = [...document.querySelectorAll(".node text")]
  .map(label => label.getBoundingClientRect());
document.title = JSON.stringify({
  nodes: boxes.length,
  overlaps: boxes.some(a => boxes.some(b => overlap(a, b))),
  legible: labels.every((label, at) => label.height >= 11 && label.width <= boxes[at].width),
  fits: document.documentElement.scrollWidth <= innerWidth,
  dark: parseInt(getComputedStyle(document.body).backgroundColor.slice(4)) < 128,
  injected: document.querySelectorAll("img, script").length - 1,
  shown: document.body.innerText.includes("<img src=x>"),
});
</script>"#;

#[test]
fn two_hundred_blocks_are_legible_in_light_and_dark_and_text_stays_text() {
    crate::assert_offline();
    let needs: Vec<String> = (1..=200)
        .map(|n| {
            if n < 4 {
                String::new()
            } else {
                format!("{:02}", n / 3)
            }
        })
        .collect();
    let p = Project::new(&needs.iter().map(String::as_str).collect::<Vec<_>>());
    p.script(
        "b02.DONE",
        &["reply='>>QUESTION text=</pre><img src=x><script>alert(1)</script>'"],
    );
    p.start("--scope 01,02,04").exits(3);
    let page = p.tron("report -o -").ok().stdout;
    p.write_home(
        "probed.html",
        &(page.replace("default-src 'none';", "") + PROBE),
    );
    let flags = "--headless --disable-gpu --no-first-run --disable-background-networking \
         --window-size=1280,900 --dump-dom";
    for (scheme, dark) in [(1, false), (0, true)] {
        let sandbox = "$([ \"$(id -u)\" != 0 ] || echo --no-sandbox)";
        let chromium = which::which("chromium").unwrap();
        let open = format!(
            "'{}' {flags} {sandbox} --blink-settings=preferredColorScheme={scheme}",
            chromium.display()
        );
        let found = format!(
            "<title>{{\"nodes\":200,\"overlaps\":false,\"legible\":true,\
             \"fits\":true,\"dark\":{dark},\"injected\":0,\"shown\":true}}"
        );
        p.sh(&format!(
            "PATH=/usr/bin:/bin; {open} \"file://$HOME/probed.html\" | grep -m1 '<title>'"
        ))
        .says(&found);
    }
}
