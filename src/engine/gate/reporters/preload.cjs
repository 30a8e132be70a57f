// Has Jest, Vitest and Mocha report each test to git tron, with no change to the command that runs
// them.
//
// Node.js loads this file before every program, since git tron names it in NODE_OPTIONS. A report is
// a file in Jest's JSON format, in the folder that TRON_REPORTS names.
"use strict";

const fs = require("fs");
const path = require("path");

// Set while a suite runs. A suite that one of its tests starts is not the project's own.
const RUNNING = "TRON_SUITE_IS_RUNNING";
const reports = process.env.TRON_REPORTS;
// If this is set, only the test files with these names are to run. Slashes stand between the names.
const onlyFiles = process.env.TRON_ONLY_FILES ? process.env.TRON_ONLY_FILES.split("/") : [];

function reportFile(runner) {
  return path.join(reports, `${runner}-${process.pid}-${Date.now()}.json`);
}

function hasArgument(pattern) {
  return process.argv.slice(2).some((argument) => pattern.test(argument));
}

// Adds options after the user's own, but before a `--` that would make them file names.
function addOptions(...options) {
  const dashes = process.argv.indexOf("--", 2);
  process.argv.splice(dashes < 0 ? process.argv.length : dashes, 0, ...options);
}

function reportJest() {
  if (!hasArgument(/^--(json|outputFile|listTests|showConfig|version|help)/)) {
    addOptions("--json", `--outputFile=${reportFile("jest")}`, ...onlyFiles);
  }
}

function reportVitest() {
  if (hasArgument(/^(list|bench|init|--outputFile(=|$)|--outputFile\.json|--reporter=json$|json$)/)) {
    return;
  }
  if (!hasArgument(/^--reporter/)) {
    addOptions("--reporter=default");
  }
  addOptions("--reporter=json", `--outputFile.json=${reportFile("vitest")}`, ...onlyFiles);
}

// Mocha takes only one reporter, so this listens to its runner beside the project's own.
function reportMocha(program) {
  const Runner = require(path.resolve(program, "../..")).Runner;
  const emit = Runner.prototype.emit;
  const statuses = { pass: "passed", fail: "failed", pending: "skipped" };
  let outermost = null;
  const files = [];
  const file = reportFile("mocha");

  Runner.prototype.emit = function (event, test, error) {
    if (event === "start" && !outermost) {
      outermost = this;
      process.env[RUNNING] = "1";
    }
    if (this === outermost && statuses[event]) {
      const result = {
        fullName: test.fullTitle(),
        title: test.title,
        status: statuses[event],
        failureMessages: error ? [String(error.message)] : [],
      };
      files.push({ name: test.file || "", assertionResults: [result] });
    } else if (this === outermost && event === "end") {
      fs.writeFileSync(file, JSON.stringify({ testResults: files }));
    }
    return emit.apply(this, arguments);
  };
}

// Mocha adds the files on its command line to those of its settings, so this drops the others' tests.
function selectInMocha(program) {
  const Suite = require(path.resolve(program, "../..")).Suite;
  const addTest = Suite.prototype.addTest;
  Suite.prototype.addTest = function (test) {
    const isLeftOut = test.file && !onlyFiles.includes(path.basename(test.file)) && !process.env[RUNNING];
    return isLeftOut ? this : addTest.call(this, test);
  };
}

function main() {
  if (!reports || process.env[RUNNING] || !process.argv[1] || !fs.existsSync(process.argv[1])) {
    return;
  }
  const program = fs.realpathSync(process.argv[1]);
  if (/\/jest(-cli)?\/bin\/jest\.js$/.test(program)) {
    reportJest();
    process.env[RUNNING] = "1";
  } else if (/\/vitest\/vitest\.mjs$/.test(program)) {
    reportVitest();
    process.env[RUNNING] = "1";
  } else if (/\/mocha\/(bin\/_?mocha|lib\/cli\/cli)(\.c?js)?$/.test(program)) {
    const launcher = program.replace("/lib/cli/", "/bin/");
    reportMocha(launcher);
    if (onlyFiles.length > 0) {
      selectInMocha(launcher);
    }
  }
}

try {
  main();
} catch (error) {
  // The run's own result must not depend on this file.
  process.stderr.write(`git tron could not list the tests: ${error}\n`);
}
