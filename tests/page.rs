//! The HTML report in headless Chromium, which must be on PATH or named by `CHROMIUM`.

mod support;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use support::Sandbox;

const HELPERS: &str = "
    const $ = (it) => document.querySelector(it);
    const rows = () => [...document.querySelectorAll('#units tbody tr')].map((row) => row.cells[0].textContent);
    const filter = (text) => { $('#filter').value = text; $('#filter').dispatchEvent(new Event('input')); };
    const sort = (column) => $('#units thead tr').cells[column].firstChild.click();";

const ODD: &str = "</script><img src=x onerror=\"window.hacked=1\">";

/// Adds `script` to the page, and returns what it comes to in a window so wide.
fn browse(project: &Sandbox, width: u32, script: &str) -> Value {
    let probe = format!(
        "<script>{HELPERS} document.body.textContent = '@@' + btoa(JSON.stringify((() => {{ {script} }})())) + '@@'</script>"
    );
    project.write("../probed.html", project.read("../page.html").replace("</body>", &probe));
    let quiet = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync";
    let sandbox = if nix::unistd::geteuid().is_root() { "--no-sandbox" } else { "" };
    let [profile, page] = ["profile", "probed.html"].map(|name| project.beside(name).display().to_string());
    let line = format!(
        "--headless {quiet} {sandbox} --window-size={width},900 '--user-data-dir={profile}' --dump-dom 'file://{page}'"
    );
    let dom =
        project.plain(&std::env::var("CHROMIUM").unwrap_or("chromium".to_owned()), &line).exits(0).stdout;
    serde_json::from_slice(&BASE64_STANDARD.decode(dom.split("@@").nth(1).unwrap()).unwrap()).unwrap()
}

#[test]
fn ten_thousand_units_can_be_sorted_filtered_and_paged_in_light_and_dark() {
    let project = Sandbox::new();
    let names: Vec<String> =
        (1..9999).map(|number| format!("unit-{number}")).chain([ODD, "slow"].map(String::from)).collect();
    project.write("units", names.join("\n")).script("run", "test \"$1\" != slow || sleep 3");
    project.write("greentest.toml", "[command]\nlist = ['cat', 'units']\nrun = ['./run', '{}']");
    // Starting a tracer for each of so many units would take most of this test's time.
    project.run("run --order original --no-trace").passes();
    project.say("report --html ../page.html").exits(0);

    let table = "const seen = [rows().length, rows()[0], $('#shown').value];
        $('#next').click(); seen.push($('#shown').value);
        filter('UNIT-99 passed'); sort(0); seen.push(rows().slice(0, 3), $('#shown').value);
        sort(0); seen.push(rows()[0]);
        filter('img'); seen.push(rows(), window.hacked ?? 0, document.images.length);
        filter('nothing'); seen.push($('#shown').value);
        filter(''); sort(5); seen.push(rows()[0]);
        return seen;";
    let expected = json!([
        50,
        "slow",
        "1 to 50 of 10000",
        "51 to 100 of 10000",
        ["unit-99", "unit-990", "unit-991"],
        "1 to 50 of 110",
        "unit-9998",
        [ODD],
        0,
        0,
        "No unit matches",
        "slow"
    ]);
    assert_eq!(browse(&project, 1200, table), expected);

    let looks = "const shade = () => Number(getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0]);
        const light = shade(); $('#theme').click();
        const drawn = [...document.querySelectorAll('svg')].filter((it) => it.querySelector('rect, polyline').getBBox().width > 0);
        const fits = document.documentElement.scrollWidth <= innerWidth;
        return [light > 200, shade() < 50, drawn.length, fits, performance.getEntriesByType('resource').length];";
    for width in [500, 1200] {
        assert_eq!(browse(&project, width, looks), json!([true, true, 4, true, 0]));
    }
}
