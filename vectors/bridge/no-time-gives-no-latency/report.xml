<testsuite name="suite">
  <testcase name="a"></testcase>
</testsuite>
