<testsuite name="suite">
  <testcase name="a"><failure message="wrong amount"/></testcase>
</testsuite>
